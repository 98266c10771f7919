"""The tools that OpenAI defines and the client runs, as functions that any vendor's model can call.

OpenAI's models were trained on these tools. Other models know only what the descriptions here say.
"""

from typing import Literal

import msgspec
from msgspec import Struct

from adapters.json_values import Json, as_text, load, without_nulls
from adapters.openai_responses.vocabulary import BUILT_IN_TOOLS
from app.apis.reading import checked


class ShellAction(Struct):
    commands: list[str]
    timeout_ms: int | None = None
    max_output_length: int | None = None


class LocalShellAction(Struct):
    command: list[str]
    type: Literal["exec"] = "exec"
    env: dict[str, str] = {}
    timeout_ms: int | None = None
    working_directory: str | None = None
    user: str | None = None


class CreateFile(Struct, tag="create_file"):
    path: str
    diff: str


class UpdateFile(Struct, tag="update_file"):
    path: str
    diff: str


class DeleteFile(Struct, tag="delete_file"):
    path: str


class BuiltIn(Struct):
    description: str
    parameters: Json
    shape: object  # What the client's SDK takes as a call's arguments.
    fields: Json = {}  # What else the item of a call says.


def _schema(*required: str, **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(required)}


def _a(kind: str, description: str) -> Json:
    listed = {"items": {"type": "string"}} if kind == "array" else {}
    return {"type": kind, **listed, "description": description}


TIMEOUT = _a("integer", "The longest that it may run, in milliseconds.")
DIFF = """Not for delete_file.
For create_file, every line of the new file with `+` before it.
For update_file, one or more hunks. A hunk begins with a line `@@`, which may go on with the text of a line \
above the change, such as `@@ def main():`. Each of its lines begins with a space (unchanged), `-` (removed) \
or `+` (added). Give three unchanged lines around each change. Write no line numbers and no file headers."""

BUILT_INS = {
    "shell": BuiltIn(
        "Runs shell commands on the user's machine. Returns the output and the exit code of each.",
        _schema(
            "commands",
            commands=_a("array", "Whole command lines, which are run in order."),
            timeout_ms=TIMEOUT,
            max_output_length=_a("integer", "The most characters of output to return."),
        ),
        ShellAction,
        {"environment": {"type": "local"}},
    ),
    "local_shell": BuiltIn(
        "Runs one program on the user's machine, and returns its output.",
        _schema(
            "command",
            command=_a("array", 'The program and its arguments. For a shell, ["bash", "-lc", "LINE"].'),
            working_directory=_a("string", "The folder to run it in."),
            timeout_ms=TIMEOUT,
        ),
        LocalShellAction,
    ),
    "apply_patch": BuiltIn(
        "Creates, changes or deletes one file on the user's machine.",
        _schema(
            "type",
            "path",
            type={"type": "string", "enum": ["create_file", "update_file", "delete_file"]},
            path=_a("string", "The file's path, relative to the workspace."),
            diff=_a("string", DIFF),
        ),
        CreateFile | UpdateFile | DeleteFile,
    ),
    "tool_search": BuiltIn(
        "Searches for more tools. Those that it finds can be called afterwards.",
        _schema("query", query=_a("string", "What the tool should do.")),
        Json,
        {"execution": "client"},
    ),
}


class Skill(Struct):
    name: str
    description: str
    path: str


class Environment(Struct):
    type: str
    skills: list[Skill] | None = None


class Options(Struct):
    """What a client may say of such a tool."""

    description: str | None = None
    parameters: Json | None = None
    execution: str | None = None
    environment: Environment | None = None


def as_function(kind: str, fields: Json, param: str) -> tuple[str, Json] | None:
    """Its description and parameters. None if it is the vendor that would run it, as in a container."""
    tool, options = BUILT_INS[kind], checked(fields, Options, param)
    place = options.environment or Environment("local")
    if place.type != "local" or (kind == "tool_search" and options.execution != "client"):
        return None
    notes = [options.description or tool.description]
    if place.skills:
        notes.append("These skills are installed. Before you use one, read the SKILL.md in its folder.")
        notes += [f"- {skill.name} ({skill.path}): {skill.description}" for skill in place.skills]
    return "\n".join(notes), options.parameters or tool.parameters


def call_fields(kind: str, arguments: str) -> Json | None:
    """What the item of this call holds. None if the model wrote arguments that do not fit the tool."""
    tool = BUILT_INS[kind]
    try:
        given = without_nulls(msgspec.convert(load(arguments), Json))
        shaped = msgspec.convert(given, tool.shape, strict=False)
    except ValueError:
        return None
    holder = BUILT_IN_TOOLS[kind]
    return {"type": f"{kind}_call", holder: without_nulls(msgspec.to_builtins(shaped)), **tool.fields}


def call_arguments(kind: str, item: Json, param: str) -> str:
    """The reverse of `call_fields`, for a call in a history. SDKs add nulls to what they replay."""
    holder = BUILT_IN_TOOLS[kind]
    given = item.get(holder)
    if kind == "tool_search" and isinstance(given, str):
        return given
    return as_text(without_nulls(checked(given, Json, f"{param}.{holder}")))


class Outcome(Struct):
    type: str
    exit_code: int | None = None


class CommandOutput(Struct):
    outcome: Outcome
    stdout: str = ""
    stderr: str = ""


def result_text(item: Json, param: str) -> str:
    """What the model is told of a shell's or a patch's result."""
    if item["type"] == "shell_call_output":
        commands = checked(item.get("output"), list[CommandOutput], f"{param}.output")
        return "\n\n".join(map(_command_text, commands))
    text = checked(item.get("output") or "", str, f"{param}.output")
    if item["type"] == "local_shell_call_output":
        return text
    verdict = "The patch failed." if item.get("status") == "failed" else "The patch was applied."
    return f"{verdict}\n{text}" if text else verdict


def _command_text(command: CommandOutput) -> str:
    outcome = command.outcome
    lines = ["Timed out." if outcome.type == "timeout" else f"Exit code: {outcome.exit_code}"]
    streams = {"stdout": command.stdout, "stderr": command.stderr}
    return "\n".join(lines + [f"{name}:\n{text}" for name, text in streams.items() if text])
