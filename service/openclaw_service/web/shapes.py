"""The base of the API's JSON objects, and the limits on their text."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from openclaw_store.limits import MAX_TEXT_BYTES

MAX_NAME_CHARS = 1000


class Shape(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        from_attributes=True,
    )


class Body(Shape):
    """What a client sends. A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", strict=True, from_attributes=False)


def _within_limit(text: str) -> str:
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise ValueError(f"is over the limit of {MAX_TEXT_BYTES:,} bytes")
    return text


# Any constraint, even an empty one, makes pydantic refuse lone surrogates.
Text = Annotated[str, Field(min_length=0), AfterValidator(_within_limit)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]
