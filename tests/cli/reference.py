"""The command reference, from the commands' own help."""

import inspect
from typing import Literal, get_args, get_origin

from typer.main import get_command

from openclaw_service.cli import app

INTRODUCTION = """\
# Command line

<!-- Generated from the commands' help by `make docs`. -->

Every command takes these, before or after its name:

| Option | Default |
|---|---|
| `--config FILE` | `$OPENCLAW_STORE_CONFIG`, else `~/.openclaw-store/config.json5` |
| `--db FILE` | `~/.openclaw-store/gateway.db` |

`--version` prints the version. The exit status is 0 on success, 1 on an error, 2 on a mistake in
the command line and 130 after Ctrl-C. Data goes to standard output, remarks to standard error.
Tables show local time; `--json` has the [views'](schema.md) columns, with times in UTC.

A command that only reads works on a running gateway, a stopped one and a backup. One that changes
something asks the running gateway. If none runs, it commits the change itself, and leaves runs
and sends to the next `serve`. With no sub-command, `outbox`, `queue` and `pairing` list.

```sh
openclaw-store messages --status failed   # which messages got no answer?
openclaw-store trace 412                  # why not?
openclaw-store queue retry 412            # give it another turn
openclaw-store deliver --channel telegram --to 42 --id "pills-$(date +%F)" "Take your pills"
```
"""


def cli_page():
    sections = [INTRODUCTION]
    for name, command in get_command(app).commands.items():
        sections += _sections(name, command, "##")
    return "\n".join(sections)


def _sections(name, command, level):
    arguments = [p.metavar or p.name.upper() for p in command.params if _is_argument(p)]
    yield f"{level} `{' '.join([name, *arguments])}`\n\n{inspect.cleandoc(command.help)}\n"
    if sub_commands := getattr(command, "commands", None):
        for sub_name, sub_command in sub_commands.items():
            yield from _sections(f"{name} {sub_name}", sub_command, "###")
    elif rows := [_row(p) for p in command.params if p.name not in ("config", "db")]:
        yield "\n".join(["| Takes | Default | Meaning |", "|---|---|---|", *rows, ""])


def _is_argument(parameter):
    return parameter.param_type_name == "argument"


def _row(parameter):
    kind = parameter.type_descriptor.annotation
    choices = "\\|".join(get_args(kind)) if get_origin(kind) is Literal else ""
    flags = "" if _is_argument(parameter) else ", ".join(parameter.opts)
    usage = f"{flags} {parameter.metavar or choices}".strip() or parameter.name.upper()
    default = f"`{parameter.default}`" if parameter.default and not parameter.required else ""
    return f"| `{usage}` | {default} | {parameter.help or ''} |"
