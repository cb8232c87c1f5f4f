"""The base of every part of the config, and the value types that the parts share."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from typing import Annotated, Any, Self, cast
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

_LARGEST = 10**12
"""Keeps every deadline that is worked out from a setting inside SQLite's integers."""


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @classmethod
    def unwritten(cls, **values: Any) -> Self:
        """As if only `values` were written. Unlike validation, this builds no schema."""
        inner = {
            name: field.annotation.unwritten()
            for name, field in cls.model_fields.items()
            if isinstance(field.annotation, type) and issubclass(field.annotation, Section)
        }
        return cast(Self, cls.model_construct(set(values), **inner | values))

    def overlaid(self, other: "Section") -> Self:
        """A copy with what `other` sets. Sections merge key by key; lists and maps are replaced."""
        changes = {}
        for name in other.model_fields_set & type(self).model_fields.keys():
            mine, theirs = getattr(self, name), getattr(other, name)
            if theirs is not None:
                changes[name] = mine.overlaid(theirs) if isinstance(mine, Section) else theirs
        return self.model_copy(update=changes)


def setting(default: object, description: str) -> Any:
    """A documented key. A default of `{}` stands for a section with its own defaults."""
    if isinstance(default, dict):
        return Field(default, description=description, validate_default=True)
    return Field(default, description=description)


def required(description: str) -> Any:
    return Field(description=description)


def normalize_agent_id(name: str) -> str:
    return re.sub(r"[^a-z0-9_-]+", "-", name.strip().lower())[:64] or "main"


def zone_name(name: str) -> str:
    """A time zone's name as `ZoneInfo` takes it, in whatever case it was typed."""
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in available_timezones()}
    typed = name.strip().lower().replace(" ", "_")
    if typed in zones:
        return zones[typed]
    near = [zone for zone in zones if zone.endswith(f"/{typed}")] or get_close_matches(typed, zones)
    example = zones[near[0]] if near else "Europe/Paris"
    raise ValueError(f'there is no time zone "{name}"; use a name such as "{example}"')


def checked_by(parse: Callable[[str], object]) -> AfterValidator:
    """Keeps a text as it was written, if `parse` can read it."""

    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


def _address(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in schemes and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise ValueError(f"should be an address that starts with {':// or '.join(schemes)}://")
        return url

    return AfterValidator(check)


NUMBER = BeforeValidator(_not_a_switch)

Count = Annotated[int, Field(ge=0, le=_LARGEST), NUMBER]
Positive = Annotated[int, Field(ge=1, le=_LARGEST), NUMBER]
Amount = Annotated[float, Field(ge=0, le=_LARGEST), NUMBER]
Duration = Annotated[float, Field(gt=0, le=_LARGEST), NUMBER]
Port = Annotated[int, Field(ge=0, le=65535), NUMBER]
Name = Annotated[str, Field(min_length=1)]
AgentId = Annotated[Name, AfterValidator(normalize_agent_id)]
Ids = tuple[Annotated[str, AfterValidator(str.strip)], ...]
Url = Annotated[str, _address("https", "http")]
RootUrl = Annotated[Url, AfterValidator(lambda url: url.rstrip("/"))]
ProxyUrl = Annotated[str, _address("http", "https", "socks5", "socks5h", "socks4")]
ZoneName = Annotated[str, AfterValidator(zone_name)]
SocketUrl = Annotated[str, _address("wss", "ws")]
UrlPath = Annotated[str, AfterValidator(lambda path: "/" + path.lstrip("/"))]
