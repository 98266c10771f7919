"""The error of any command that was given something that it cannot use."""

import click


class UnusableInput(click.ClickException):
    exit_code = 2
