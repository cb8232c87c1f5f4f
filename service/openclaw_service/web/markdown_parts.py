"""Markdown as a flat list of elements, so that a page never has to parse HTML."""

from collections.abc import Iterator

from markdown_it.token import Token

from openclaw_store.outbound.markup.parser import LANGUAGE, URL, parse_blocks, parse_inline

Part = str | dict[str, str] | None
"""Text; the start of an element, as its `tag` and attributes; or the end of the latest one."""


def parts_of(source: str) -> Iterator[Part]:
    for token in parse_blocks(source.replace("\r\n", "\n").replace("\r", "\n")):
        if token.type == "inline":
            yield from _inline(token.content)
        elif token.type == "table":
            yield from _table(token.meta["rows"])
        elif token.type == "list_item_open" and token.info:
            yield {"tag": "li", "value": token.info}
        elif token.nesting:
            yield {"tag": token.tag} if token.nesting > 0 else None
        elif token.type == "hr":
            yield from ({"tag": "hr"}, None)
        else:
            info = token.info.strip()
            heading = f"{info}\n" if info and not LANGUAGE.fullmatch(info) else ""
            yield from ({"tag": "pre"}, heading + token.content.removesuffix("\n"), None)


def _table(rows: list[list[str]]) -> Iterator[Part]:
    yield {"tag": "table"}
    for number, cells in enumerate([rows[0], *rows[2:]]):
        yield {"tag": "tr"}
        for cell in cells:
            yield from ({"tag": "td" if number else "th"}, *_inline(cell), None)
        yield None
    yield None


def _inline(source: str) -> Iterator[Part]:
    for token in parse_inline(source):
        if token.type == "link_open":
            yield {"tag": "a", "href": str(token.attrs["href"])}
        elif token.nesting:
            yield {"tag": token.tag} if token.nesting > 0 else None
        elif token.type == "code_inline":
            yield from ({"tag": "code"}, token.content, None)
        elif href := _address_in(token):
            yield from ({"tag": "a", "href": href}, token.meta.get("label") or href, None)
        else:
            yield "\n" if token.type == "hardbreak" else token.content


def _address_in(token: Token) -> str | None:
    if token.type == "unit" and URL.fullmatch(token.content):
        return token.content
    return token.meta.get("target") or token.meta.get("autolink")
