"""Turns a LiteLLM `config.yaml` into settings. Whatever no rule here takes from the file becomes a note."""
