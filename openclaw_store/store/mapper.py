"""Turning a record into a row of its table and back, with columns matched by name."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import Boolean, Table

R = TypeVar("R")
Row = Sequence[Any]


class Field(NamedTuple):
    """How to store a field that does not go as it is into the column of its own name."""

    decode: Callable[[Mapping[str, Any]], Any]
    """Makes the field from the whole row."""
    columns: Mapping[str, str | Callable[[Any], Any]]
    """For each column, an attribute of the record, such as `route.channel`, or a function of it."""


class Mapper(Generic[R]):
    """A field with a column of its name needs no mention. One with no column is not stored."""

    def __init__(self, table: Table, kind: type[R], **fields: Field) -> None:
        self.table = table
        self.kind = kind
        self._fields = fields
        self._selected = table.c.keys()
        self._plain = [n for n in kind.__annotations__ if n in table.c and n not in fields]
        self._flags = [name for name in self._plain if isinstance(table.c[name].type, Boolean)]

        sources: dict[str, str | Callable[[Any], Any]] = {name: name for name in self._plain}
        for field in fields.values():
            sources |= field.columns
        paths = {name: source for name, source in sources.items() if isinstance(source, str)}
        functions = {name: source for name, source in sources.items() if callable(source)}
        self._get = attrgetter(*paths.values())
        self._functions = tuple(functions.values())
        self.columns = (*paths, *functions)
        """The names of the values that `encode` gives."""

    def encode(self, record: R) -> Row:
        return (*self._get(record), *[function(record) for function in self._functions])

    def decode(self, row: Row) -> R:
        named = self.named(row)
        special = {name: field.decode(named) for name, field in self._fields.items()}
        return self.kind(**self.plain_fields(named), **special)

    def named(self, row: Row) -> dict[str, Any]:
        """`row` is from `select(table)`, which names each column, and never from `SELECT *`."""
        return dict(zip(self._selected, row, strict=True))

    def plain_fields(self, named: Mapping[str, Any]) -> dict[str, Any]:
        return {n: named[n] for n in self._plain} | {n: bool(named[n]) for n in self._flags}
