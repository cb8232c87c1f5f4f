"""Renders the config's reference page and its JSON Schema from the models."""

import json
from itertools import groupby
from pathlib import Path
from typing import Literal, Self, get_args, get_origin

from pydantic import JsonValue, SecretStr, create_model
from pydantic.json_schema import GenerateJsonSchema

from openclaw_store.config import BUILT_IN_PLATFORMS, ChannelSettings, Config, platform, spellings
from openclaw_store.config.agents import AgentSettings
from openclaw_store.config.channels import Channels
from openclaw_store.config.keys import all_keys, contained, fields_of, is_section, plain_type
from openclaw_store.config.section import Section

INTRODUCTION = """\
# Config reference

Every key, generated from the models by `make docs`.
[Configuration](configuration.md) explains the file, and `config.schema.json` describes it to
editors. In a path, `<id>` is a name of your choosing and `[]` is an item of a list.
"""

TYPE_NAMES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "text",
    Path: "path",
    SecretStr: "secret",
    JsonValue: "JSON",
}

# Sections that are described once, and only pointed to elsewhere.
SAME_AS = {
    "session.resetByType.direct.": "session.reset",
    "session.resetByType.group.": "session.reset",
    "session.resetByType.thread.": "session.reset",
    "session.resetByChannel.<id>.": "session.reset",
    "agents.list[].tools.": "tools",
    "channels.<name>.streaming.block.coalesce.": "agents.defaults.blockStreamingCoalesce",
    "channels.<name>.botLoopProtection.": "channels.defaults.botLoopProtection",
    "channels.<name>.groups.<id>.botLoopProtection.": "channels.defaults.botLoopProtection",
    "channels.<name>.groups.<id>.topics.<id>.": "channels.<name>.groups.<id>",
    "channels.discord.guilds.<id>.": "channels.<name>.groups.<id>",
    "channels.msteams.teams.<id>.": "channels.<name>.groups.<id>",
}

NOTES = {
    "agents": "An entry of `agents.list` also takes these keys of `agents.defaults`: "
    + ", ".join(f"`{key}`" for key in fields_of(AgentSettings))
    + ".",
    "channels.<name>": "Every channel has these keys, one of your own too, and so has each account "
    "under `accounts.<id>`. An account inherits what it does not set. The channel "
    "`local` is the HTTP API, the terminal and the Control UI.",
}


def reference_page():
    parts = [INTRODUCTION]
    keys = [(path, field) for path, field in all_keys(BUILT_IN_PLATFORMS) if not is_repeat(path)]
    keys.sort(key=lambda key: list(fields_of(Config)).index(heading(key[0]).partition(".")[0]))
    fields = dict(keys)
    rows = [key for key in keys if key[0] != heading(key[0])]
    for title, group in groupby(rows, lambda key: heading(key[0])):
        summary = fields[title].description if title in fields else ""
        summary = " ".join(filter(None, [summary, NOTES.get(title), platform_note(title)]))
        table = "".join(row(path, title, field) for path, field in group)
        header = "| Key | Type | Default | Meaning |\n|---|---|---|---|\n"
        if table:
            parts.append(f"## `{title}`\n\n{summary}\n\n{header}{table}")
    return "\n".join(parts)


def heading(path):
    first, second, *_ = [*path.replace("[]", "").split("."), ""]
    return f"channels.{second}" if first == "channels" and second else first


def is_repeat(path):
    if path.startswith("agents.list[].") and path.split(".")[2] in fields_of(AgentSettings):
        return True
    return any(path.startswith(start) and path != f"{start}channels" for start in SAME_AS)


def platform_note(title):
    name = title.removeprefix("channels.")
    if name not in BUILT_IN_PLATFORMS:
        return ""
    facts = platform(name)
    defaults = {
        "textChunkLimit": facts.text_limit,
        "maxLinesPerMessage": facts.max_lines,
        "markdown.tables": facts.tables,
        "replyToMode": facts.reply_to_mode,
        "streaming.mode": facts.preview,
        "streaming.block.coalesce.minChars": facts.coalesce_min_chars,
        "historyLimit": facts.history_limit,
    }
    listed = ", ".join(f"`{key}: {value}`" for key, value in defaults.items() if value)
    fields = facts.settings.model_fields
    pairs = [f"`{v}` for `{fields[f].alias}`" for f, v in facts.settings.variables.items()]
    fallback = f" The default account falls back on {', '.join(pairs)}." if pairs else ""
    return f"{facts.title}. Its defaults are {listed}.{fallback}"


def row(path, title, field):
    inner, mark = contained(field.annotation)
    same_as = SAME_AS.get(f"{path}{mark}.")
    kind = f"object like `{same_as}`" if same_as else type_name(inner)
    kind = {"": kind, "[]": f"list of {kind}", ".<id>": f"map of {kind}"}[mark]
    if field.is_required():
        default = "required"
    elif field.default in (None, {}, ()):
        default = ""
    else:
        default = literal(field.default)
    key = path.removeprefix(f"{title}.")
    return f"| `{key}` | {kind} | {default} | {field.description} |\n"


def literal(value):
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"


def type_name(kind):
    if get_origin(kind) is Literal:
        return ", ".join(map(literal, get_args(kind)))
    if get_origin(kind) is tuple:
        return f"list of {type_name(plain_type(get_args(kind)[0]))}"
    return "object" if kind is Self or is_section(kind) else TYPE_NAMES[kind]


class EditorSchema(GenerateJsonSchema):
    """Also admits what the loader turns into the models' shapes."""

    def field_title_should_be_set(self, schema):
        return False

    def str_schema(self, schema):
        return super().str_schema(schema) | {"type": ["string", "number"]}  # ids may be numbers

    def default_schema(self, schema):
        generated = super().default_schema(schema)
        if generated.get("default") in (None, {}, []):
            generated.pop("default", None)
        return generated

    def nullable_schema(self, schema):
        return self.generate_inner(schema["schema"])

    def model_schema(self, schema):
        generated, section = super().model_schema(schema), schema["cls"]
        generated.pop("title", None)
        generated.pop("description", None)
        if generated.get("additionalProperties") is False:
            del generated["additionalProperties"]  # an unknown key is only a warning
        if issubclass(section, Section):
            for key, field in fields_of(section).items():
                widen(generated["properties"], section, key, field)
        return generated


def widen(properties, section, key, field):
    described = properties[key]
    values = described.get("additionalProperties") or described.get("items") or described
    if "enum" in values:
        values["enum"] += spellings.other_values(section, key)
    if contained(field.annotation)[0] is SecretStr:
        for mark in ("format", "writeOnly"):
            values.pop(mark, None)
        values["type"] = ["string", "number", "object"]
    if key in ("model", "streaming") and "$ref" in described:
        short = {"type": "string" if key == "model" else ["string", "boolean"]}
        described["anyOf"] = [{"$ref": described.pop("$ref")}, short]


def schema_file():
    platforms = {name: (platform(name).settings | None, None) for name in BUILT_IN_PLATFORMS}
    own = {"__pydantic_extra__": dict[str, ChannelSettings]}
    base = type("Channels", (Channels,), {"__annotations__": own})
    channels = create_model("Channels", __base__=base, **platforms)
    whole = create_model(
        "Config", __base__=Config, channels=(channels, fields_of(Config)["channels"])
    )
    schema = whole.model_json_schema(schema_generator=EditorSchema)
    schema = {"$schema": EditorSchema.schema_dialect, "title": "openclaw-store config"} | schema
    return json.dumps(schema, indent=1, ensure_ascii=False) + "\n"
