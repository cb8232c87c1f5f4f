"""Turning a record into a row of its table and back, with columns matched by name.

The names come from the record, not from `tables.py`, so that a start need not import SQLAlchemy.
A test holds the two together.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

R = TypeVar("R")
Row = Sequence[Any]


class Field(NamedTuple):
    """How to store a field that does not go as it is into the column of its own name."""

    decode: Callable[[Mapping[str, Any]], Any] | None
    """Makes the field from the whole row. None leaves it at its default."""
    columns: Mapping[str, str | Callable[[Any], Any]]
    """For each column, an attribute of the record, such as `route.channel`, or a function of it."""


NOT_STORED = Field(None, {})


class Mapper(Generic[R]):
    """A field with a column of its own name needs no mention."""

    def __init__(self, table: str, kind: type[R], /, **fields: Field) -> None:
        self.table = table
        self.kind = kind
        self._decoders = {name: field.decode for name, field in fields.items() if field.decode}
        self._plain = [name for name in kind.__annotations__ if name not in fields]
        self._flags = [name for name in self._plain if kind.__annotations__[name] is bool]

        sources: dict[str, str | Callable[[Any], Any]] = {name: name for name in self._plain}
        for field in fields.values():
            sources |= field.columns
        paths = {name: source for name, source in sources.items() if isinstance(source, str)}
        functions = {name: source for name, source in sources.items() if callable(source)}
        self._get = attrgetter(*paths.values())
        self._functions = tuple(functions.values())
        self.columns = (*paths, *functions)
        """The names of the values that `encode` gives and `decode` takes."""
        self.column_list = ", ".join(f'{table}."{name}"' for name in self.columns)
        self.select = f"SELECT {self.column_list} FROM {table}"

    def encode(self, record: R) -> Row:
        return (*self._get(record), *[function(record) for function in self._functions])

    def decode(self, row: Row) -> R:
        named = self.named(row)
        special = {name: decode(named) for name, decode in self._decoders.items()}
        return self.kind(**self.plain_fields(named), **special)

    def named(self, row: Row) -> dict[str, Any]:
        return dict(zip(self.columns, row, strict=True))

    def plain_fields(self, named: Mapping[str, Any]) -> dict[str, Any]:
        return {n: named[n] for n in self._plain} | {n: bool(named[n]) for n in self._flags}
