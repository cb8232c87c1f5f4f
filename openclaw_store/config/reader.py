"""One walk from a config as it is written to one that the models can validate."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, get_args, get_origin

from pydantic import JsonValue, SecretStr

from openclaw_store.config.accounts import ChannelSettings, Room
from openclaw_store.config.channels import Channels
from openclaw_store.config.files import read_text
from openclaw_store.config.keys import fields_of, folded, is_section, plain_type, spell
from openclaw_store.config.operations import Env
from openclaw_store.config.platforms import BUILT_IN_PLATFORMS, platform
from openclaw_store.config.root import Config
from openclaw_store.config.section import Section
from openclaw_store.config.sessions import Binding
from openclaw_store.config.spellings import Location, Table, other_values, respell
from openclaw_store.config.tools import McpServer
from openclaw_store.config.unknown import judge
from openclaw_store.errors import ConfigError
from openclaw_store.values.inbound import LOCAL

_NAME = "[A-Z_][A-Z0-9_]*"
_VARIABLE = re.compile(rf"\$(\$?)\{{({_NAME})\}}")
_PROGRAM_KEYS = ("command", "cliPath")
_COMMENT_KEY = re.compile(r"[$_].*|//.*")


class ConfigReader:
    """Respells, fills in variables and secrets, resolves paths and takes out unknown keys."""

    def __init__(self, variables: Mapping[str, str], folder: Path) -> None:
        self.variables = dict(variables)
        self.used_variables: dict[str, str] = {}
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.ignored: list[str] = []
        self.files: list[Path] = []
        self._folder = folder
        self._written: dict[Location, Location] = {}

    def read(self, table: Table) -> Table:
        if not isinstance(table.get("env"), dict):
            return self._section(Config, table, ())
        env = self._leniently(Env, table.pop("env"), ("env",))
        if isinstance(own := env.get("vars"), dict):
            self.variables = {name: str(value) for name, value in own.items()} | self.variables
        return self._section(Config, table, ()) | {"env": env}

    def path_of(self, location: Location) -> str:
        """The path of a key as it was written, before any respelling."""
        return spell(self._as_written(location))

    def _as_written(self, location: Location) -> Location:
        if not location or location in self._written:
            return self._written.get(location, ())
        return (*self._as_written(location[:-1]), location[-1])

    def _refuse(self, at: Location, problem: str) -> None:
        self.problems.append(f"{self.path_of(at)}: {problem}")

    def _value(self, annotation: Any, value: object, at: Location) -> object:
        """None stands for a value to leave out."""
        kind = plain_type(annotation)
        if kind is SecretStr:
            return self._secret(value, at)
        if isinstance(value, str):
            text = self._substitute(value, at)
            return self._path(text, at) if text and kind is Path else text
        if isinstance(value, list):
            return self._list(get_args(kind)[0] if get_origin(kind) is tuple else Any, value, at)
        if not isinstance(value, dict):
            return value
        if is_section(kind):
            if value.get("enabled") is False and issubclass(kind, ChannelSettings | McpServer):
                return self._leniently(kind, value, at)
            return self._section(kind, value, at)
        if value.keys() >= {"source", "id"} and kind is str:
            return self._secret(value, at)
        return self._map(get_args(kind)[1] if get_origin(kind) is dict else Any, value, at)

    def _leniently(self, section: type[Section], table: Table, at: Location) -> Table:
        """Read a part that nothing may depend on, such as a disabled channel: its faults warn."""
        before = len(self.problems)
        table = self._section(section, table, at)
        self.warnings += self.problems[before:]
        del self.problems[before:]
        return table

    def _list(self, annotation: Any, items: list[object], at: Location) -> list[object]:
        kept: list[object] = []
        for index, item in enumerate(items):
            here = (*at, len(kept))
            if index != len(kept):
                self._written[here] = (*self._as_written(at), index)
            if annotation is Binding and isinstance(item, dict) and _is_not_a_route(item):
                self.warnings.append(f"{self.path_of(here)} is not used: its type is not route")
                continue
            value = self._value(annotation, item, here)
            if value is not None or item is None:
                kept.append(value)
        return kept

    def _map(self, annotation: Any, table: Table, at: Location) -> Table:
        if is_section(annotation) and issubclass(annotation, Room):
            # Leaving one out could empty the list, and an empty list permits every group.
            for key in (key for key, item in table.items() if item is None):
                self._refuse((*at, key), "should be an object, in { }")
        if is_section(annotation):
            table = {key: item for key, item in table.items() if not _is_comment(key, item)}
        values = {key: self._value(annotation, item, (*at, key)) for key, item in table.items()}
        free_form = annotation in (Any, JsonValue)
        return {key: value for key, value in values.items() if value is not None or free_form}

    def _section(self, section: type[Section], table: Table, at: Location) -> Table:
        table = {key: value for key, value in table.items() if value is not None}
        for ours, theirs in respell(section, table).items():
            self._written[at + ours] = self._as_written(at) + theirs
        values = {key: self._key(section, key, value, (*at, key)) for key, value in table.items()}
        table = {key: value for key, value in values.items() if value is not None}
        self._resolve_files(table, at)
        return table

    def _key(self, section: type[Section], key: str, value: object, at: Location) -> object:
        field = fields_of(section).get(key)
        if field is None:
            if section is Channels and _is_a_channel(key, value):
                return self._value(platform(key).settings, value, at)
            self._report_unknown(section, key, value, at)
            return None
        if Self in get_args(field.annotation) and isinstance(value, dict):
            return self._map(section, value, at)
        value = self._value(field.annotation, value, at)
        if isinstance(value, str) and plain_type(field.annotation) is SecretStr:
            return value.strip() or None
        return _respelled(value, other_values(section, key))

    def _report_unknown(
        self, section: type[Section], key: str, value: object, at: Location
    ) -> None:
        if _is_comment(key, value):
            return
        verdict = judge(section, key, value, at)
        if verdict.fatal:
            self._refuse(at, verdict.advice)
        elif verdict.advice:
            self.warnings.append(f"{self.path_of(at)} {verdict.advice}")
        else:
            self.ignored.append(self.path_of(at))

    def _substitute(self, text: str, at: Location) -> str | None:
        names = [match[2] for match in _VARIABLE.finditer(text) if not match[1]]
        if None in [self._variable(name, at) for name in names]:
            return None
        return _VARIABLE.sub(lambda m: m[0][1:] if m[1] else self.variables[m[2]], text)

    def _variable(self, name: str, at: Location) -> str | None:
        if value := self.variables.get(name):
            self.used_variables[name] = value
            return value
        state = "empty" if name in self.variables else "not set"
        self._refuse(at, f"the variable {name} is {state}; export it, or add it to a .env file")
        return None

    def _secret(self, value: object, at: Location) -> object:
        match value:
            case str():
                return self._substitute(value, at)
            case bool() if at[-2] in ("env", "vars"):
                return str(value).lower()
            case {"source": "env", "id": str(name)} if re.fullmatch(_NAME, name):
                return self._variable(name, at)
            case dict():
                self._refuse(
                    at,
                    'the only source of secrets is "env"; write the value itself, '
                    'or { source: "env", provider: "default", id: "NAME" }',
                )
                return None
        return value

    def _path(self, text: str, at: Location) -> Path | None:
        try:
            return self._folder / Path(text).expanduser()
        except RuntimeError:
            self._refuse(at, "names a home folder that does not exist; write the full path")
            return None

    def _resolve_files(self, table: Table, at: Location) -> None:
        for key in _PROGRAM_KEYS:
            program = table.get(key)
            relative = () if "cwd" in table else ("./", "../")
            if isinstance(program, str) and program.startswith(("~/", *relative)):
                table[key] = str(self._path(program, (*at, key)))
        if isinstance(token_file := table.get("tokenFile"), Path):
            try:
                table["botToken"] = read_text(token_file).strip() or None
                self.files.append(token_file)
            except ConfigError as error:
                self._refuse((*at, "tokenFile"), str(error))


def _is_comment(key: str, value: object) -> bool:
    """JSON has no comments, so people write them as keys such as `_comment`."""
    return key == "comment" or (isinstance(value, str) and bool(_COMMENT_KEY.fullmatch(key)))


def _is_not_a_route(binding: Table) -> bool:
    return binding.get("type") not in (None, "route")


def _is_a_channel(name: str, value: object) -> bool:
    if name in (LOCAL, *BUILT_IN_PLATFORMS):
        return True
    spelled_wrongly = folded(name) in (*fields_of(Channels), LOCAL, *BUILT_IN_PLATFORMS)
    return isinstance(value, dict) and name != "modelByChannel" and not spelled_wrongly


def _respelled(value: object, spellings: Mapping[str, object]) -> object:
    match value:
        case str():
            return spellings.get(value, value)
        case list() if spellings:
            items = [_respelled(item, spellings) for item in value]  # a group's names are a tuple
            return [name for item in items for name in (item if type(item) is tuple else [item])]
        case dict() if spellings:
            return {key: _respelled(item, spellings) for key, item in value.items()}
    return value
