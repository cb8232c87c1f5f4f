"""From a file or a plain dict to a `Config`, with errors that name the key and the cure."""

import io
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from dotenv import dotenv_values
from pydantic import ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from openclaw_store.config.files import read_text, read_tree
from openclaw_store.config.providers import BUILT_IN
from openclaw_store.config.reader import ConfigReader
from openclaw_store.config.review import cautions, contradictions, unusable_models
from openclaw_store.config.root import Config
from openclaw_store.config.spellings import Table
from openclaw_store.errors import ConfigError
from openclaw_store.limits import MAX_JSON_DEPTH
from openclaw_store.values.inbound import DEFAULT_ACCOUNT

CONFIG_VARIABLE = "OPENCLAW_STORE_CONFIG"
CONFIG_FILE = "config.json5"

_MOST_PROBLEMS = 10
_PLAIN_WORDS = {
    "missing": "is required",
    "model_type": "should be an object, in { }",
    "dict_type": "should be an object, in { }",
    "tuple_type": "should be a list, in [ ]",
    "string_type": "should be text, in quotes",
    "string_too_short": "should not be empty",
    "path_type": "should be a path, in quotes",
    "bool_type": "should be true or false",
    "bool_parsing": "should be true or false",
    "int_type": "should be a whole number",
    "int_parsing": "should be a whole number, with no unit",
    "int_from_float": "should be a whole number",
}

log = logging.getLogger(__name__)


class LoadedConfig(NamedTuple):
    config: Config
    files: tuple[Path, ...]
    """The files to watch for edits. The main one comes first, and may not exist yet."""
    warnings: tuple[str, ...]
    """What does not work as it is written, and what happens instead."""
    ignored: tuple[str, ...] = ()
    """The paths of OpenClaw's keys that are not used here, and need not be."""


def parse_config(mapping: Mapping[str, Any]) -> Config:
    """A config from what a file would hold. Reads no environment; warnings are logged."""
    reader = ConfigReader({}, Path())
    config = _validate(reader, _read(reader, mapping), "The config")
    _raise_any("The config", contradictions(config))
    for warning in _warnings(reader, config):
        log.warning("%s", warning)
    return config


def load_config(
    path: Path | None, state_dir: Path, environ: Mapping[str, str] = os.environ
) -> LoadedConfig:
    """Read `path`, else the file that the environment names, else the state folder's, if any."""
    named = path or environ.get(CONFIG_VARIABLE)
    try:
        path = Path(named or state_dir / CONFIG_FILE).expanduser().absolute()
    except RuntimeError:
        raise ConfigError(f"{named} is in nobody's home folder; yours is ~/") from None
    content, files = read_tree(path) if named or path.exists() else ({}, [path])

    variables: dict[str, str] = {}
    for env_file in (state_dir.absolute() / ".env", Path.cwd() / ".env"):
        if os.access(env_file, os.R_OK) and env_file.is_file():
            values = dotenv_values(stream=io.StringIO(read_text(env_file)), interpolate=False)
            variables |= {name: value for name, value in values.items() if value is not None}
            files.append(env_file)

    reader = ConfigReader(variables | dict(environ), path.parent)
    table = _read(reader, content)
    # The first pass vouches for the shapes that the fallbacks are then put into.
    written = _validate(reader, table, str(path))
    _fall_back_on_provider_keys(table, written, reader.variables)
    _fall_back_on_channel_keys(table, written, reader.variables)
    # Recorded so that `Config.secrets` knows a token that went into an address or an argument.
    _nested(table, "env", "vars").update(reader.used_variables)
    config = _validate(reader, table, str(path))
    _raise_any(str(path), [*contradictions(config), *unusable_models(config)])
    watched = tuple(dict.fromkeys(files + reader.files))
    return LoadedConfig(config, watched, _warnings(reader, config), tuple(reader.ignored))


def _read(reader: ConfigReader, content: object) -> Table:
    table = _plain(content, depth=0)
    if not isinstance(table, dict):
        raise ConfigError("The config should be an object, in { }")
    return reader.read(table)


def _plain(value: object, depth: int) -> object:
    """A copy made of dicts and lists, which the reader is free to change."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)  # in JSON, 12.0 is 12, also as an id
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return value
    if depth >= MAX_JSON_DEPTH:
        raise ConfigError(f"The config is nested over {MAX_JSON_DEPTH} levels deep")
    if isinstance(value, Mapping):
        return {str(key): _plain(item, depth + 1) for key, item in value.items()}
    return [_plain(item, depth + 1) for item in value]


def _validate(reader: ConfigReader, table: Table, source: str) -> Config:
    _raise_any(source, reader.problems)
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        details = error.errors(include_input=False)
    raise _error(source, [f"{reader.path_of(each['loc'])}: {_advice(each)}" for each in details])


def _advice(error: ErrorDetails) -> str:
    own_words = error["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return _PLAIN_WORDS.get(error["type"], own_words.replace("True, False", "true, false"))


def _raise_any(source: str, problems: Iterable[str]) -> None:
    if distinct := list(dict.fromkeys(problems)):
        raise _error(source, distinct)


def _error(source: str, problems: list[str]) -> ConfigError:
    if len(problems) == 1:
        return ConfigError(f"{source}: {problems[0]}")
    lines = "".join(f"\n  {problem}" for problem in problems[:_MOST_PROBLEMS])
    return ConfigError(f"{source} has {len(problems)} problems:{lines}")


def _warnings(reader: ConfigReader, config: Config) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*reader.warnings, *cautions(config)]))


def _nested(table: Table, *keys: str) -> Table:
    for key in keys:
        table = table.setdefault(key, {})
    return table


def _fall_back_on_provider_keys(
    table: Table, written: Config, variables: Mapping[str, str]
) -> None:
    for name, built_in in BUILT_IN.items():
        provider = written.models.provider(name)
        keys = (variables.get(variable, "").strip() for variable in built_in.key_variables)
        key = next(filter(None, keys), None)
        if provider is None or not (key or provider.api_key):
            continue
        _nested(table, "models", "providers", name).setdefault("apiKey", key)
        if built_in.default_model:
            model = _nested(table, "agents", "defaults", "model")
            model.setdefault("primary", f"{name}/{built_in.default_model}")


def _fall_back_on_channel_keys(table: Table, written: Config, variables: Mapping[str, str]) -> None:
    """The environment serves only the default account of a channel that the config names."""
    for name, settings in written.channels.configured.items():
        account = written.channels.account(name, DEFAULT_ACCOUNT)
        found = {
            to_camel(field): variables[variable].strip()
            for field, variable in settings.variables.items()
            if variables.get(variable, "").strip() and field not in account.model_fields_set
        }
        has_default = DEFAULT_ACCOUNT in written.channels.account_ids(name)
        if found and (has_default or to_camel(settings.credential or "") in found):
            inside = ("accounts", DEFAULT_ACCOUNT) if settings.accounts else ()
            _nested(table, "channels", name, *inside).update(found)
