"""The keys that exist, read from the models."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from openclaw_store.config.accounts import ChannelSettings
from openclaw_store.config.channels import Channels
from openclaw_store.config.platforms import platform
from openclaw_store.config.root import Config
from openclaw_store.config.section import Section
from openclaw_store.config.spellings import Location

ANY_CHANNEL = "channels.<name>."


def spell(location: Location) -> str:
    """A key's path as a person would write it."""
    parts = (
        f"[{key}]"
        if isinstance(key, int)
        else "." + (key if re.fullmatch(r"[\w$-]+", key) else json.dumps(key))
        for key in location
    )
    return "".join(parts).removeprefix(".") or "the config"


@cache
def fields_of(section: type[Section]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in section.model_fields.items()}


def plain_type(annotation: Any) -> Any:
    """The type without `| None` and without constraints."""
    if get_origin(annotation) in (Union, UnionType):
        return plain_type(next(arg for arg in get_args(annotation) if arg is not NoneType))
    return (
        plain_type(get_args(annotation)[0]) if get_origin(annotation) is Annotated else annotation
    )


def folded(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "")


def all_keys(
    platforms: Iterable[str], section: type[Section] = Config, path: str = ""
) -> Iterator[tuple[str, FieldInfo]]:
    """Every key, by its full path. Those that all channels share come once, under `<name>`."""
    if section is Channels:
        yield from all_keys((), ChannelSettings, ANY_CHANNEL)
        for name in platforms:
            yield from all_keys((), platform(name).settings, f"channels.{name}.")
    inherited = issubclass(section, ChannelSettings) and path != ANY_CHANNEL
    for key, field in fields_of(section).items():
        if inherited and key in fields_of(ChannelSettings):
            continue
        yield path + key, field
        inner, mark = contained(field.annotation)
        if is_section(inner):
            yield from all_keys(platforms, inner, f"{path}{key}{mark}.")


def is_section(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def contained(annotation: Any) -> tuple[Any, str]:
    """What a key holds, inside any list or map, and the mark for that in a path."""
    kind = plain_type(annotation)
    if get_origin(kind) is dict:
        return plain_type(get_args(kind)[1]), ".<id>"
    if get_origin(kind) is tuple:
        return plain_type(get_args(kind)[0]), "[]"
    return kind, ""
