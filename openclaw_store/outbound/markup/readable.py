"""Reads Markdown into the text that a person sees, with its styles as marks."""

from markdown_it.token import Token

from openclaw_store.config.policy import TableMode
from openclaw_store.outbound.markup import tables, words
from openclaw_store.outbound.markup.document import STYLES, Document, DocumentWriter
from openclaw_store.outbound.markup.parser import LANGUAGE, URL, parse_blocks, parse_inline

RULE = "───"


def read(source: str, table_mode: TableMode) -> Document:
    tokens = parse_blocks(source)
    document = _ReadableLayout(source, table_mode).read(tokens)
    return literal(source) if document.text.strip() in ("", RULE) else document


def literal(text: str) -> Document:
    writer = DocumentWriter()
    position = 0
    for url in URL.finditer(text):
        writer.write(text[position : url.start()])
        writer.marked("unit", url[0])
        position = url.end()
    writer.write(text[position:])
    return writer.document()


def unstyled(source: str) -> str:
    """A line of Markdown, with no markers."""
    writer = DocumentWriter()
    _write_inline(writer, source)
    return writer.document().text


def _write_inline(writer: DocumentWriter, source: str, indent: str = "") -> None:
    newline = "\n" + indent
    links: list[tuple[str, int]] = []
    label = ""
    for token in parse_inline(source):
        match token.type:
            case "text" if not links:
                for text, kind in words.split(token.content.replace("\n", newline)):
                    writer.marked(kind, text) if kind else writer.write(text)
            case "text" | "text_special":
                writer.write(token.content.replace("\n", newline))
            case "code_inline":
                writer.marked("code", token.content)
            case "link_open":
                links.append((str(token.attrs["href"]), writer.length))
                writer.open("link", links[-1][0])
            case "link_close":
                _end_link(writer, *links.pop(), label)
            case "labelled":
                start = writer.length
                writer.open("link", token.meta["target"])
                writer.write(token.meta["label"])
                _end_link(writer, token.meta["target"], start, token.meta["label"])
            case "autolink":
                writer.marked("link", token.content[1:-1], token.content[1:-1])
            case "mention" | "unit":
                writer.marked(token.type, token.content, token.content)
            case "hardbreak":
                writer.write(newline)
            case _ if token.nesting > 0:
                writer.open(STYLES[token.tag])
            case _:
                writer.close()
        label = token.content or label


def _end_link(writer: DocumentWriter, target: str, start: int, last_text: str) -> None:
    """Spell out the target, unless the label has."""
    if writer.length == start:
        writer.write(target)
    elif last_text != target or writer.length - start != len(target):
        writer.write(f" ({target})")
    writer.close()


class _ReadableLayout:
    """Lays out blocks on the lines where they were written."""

    def __init__(self, source: str, table_mode: TableMode) -> None:
        self._lines = source.split("\n")
        self._table_mode = table_mode
        self._writer = DocumentWriter()
        self._line = 0
        self._indents = [""]

    def read(self, tokens: list[Token]) -> Document:
        for index, token in enumerate(tokens):
            if token.map is None:
                self._leave(token)
                continue
            first, end = token.map
            if token.type == "list_item_open":
                self._item(token, first, tokens[index + 1])
            elif token.type == "blockquote_open":
                self._quote(first, tokens[index + 1])
            elif token.type == "inline":
                self._prose(token, first, end, tokens[index - 1])
            elif not token.nesting:
                self._leaf(token, first, end)
        return self._writer.document()

    def _go_to(self, line: int, *, indented: bool = True) -> None:
        if line > self._line:
            indent = self._indents[-1] if indented else ""
            self._writer.write("\n" * (line - self._line) + indent)
            self._line = line

    def _item(self, token: Token, line: int, following: Token) -> None:
        self._go_to(line)
        empty = following.nesting < 0
        marker = token.info + token.markup if token.info or empty else "•"
        self._writer.write(marker if empty else marker + " ")
        self._indents.append(self._indents[-1] + " " * (len(marker) + 1))

    def _quote(self, line: int, following: Token) -> None:
        """No platform nests quotes, so the inner ones keep their markers."""
        if following.nesting < 0 or self._writer.inside("quote"):
            self._go_to(line)
            self._writer.write("> ")
            self._writer.open("quote")
            self._indents.append(self._indents[-1] + "> ")
        else:
            self._start_line(line)
            self._writer.open("quote")
            self._indents.append("")

    def _start_line(self, line: int) -> None:
        """Go to the margin, below any list marker that shares the source's line."""
        if line == self._line and self._indents[-1]:
            self._writer.write("\n")
        self._go_to(line, indented=False)

    def _leave(self, token: Token) -> None:
        if token.type in ("list_item_close", "blockquote_close"):
            self._indents.pop()
        if token.type == "blockquote_close":
            self._writer.close()

    def _prose(self, token: Token, first: int, end: int, parent: Token) -> None:
        self._go_to(first)
        if parent.type == "heading_open":
            self._writer.open("bold")
            _write_inline(self._writer, token.content or parent.markup)
            self._writer.close()
        else:
            # The parser trims the first line alone, which would misalign the others.
            source = token.content if parent.level else "\n".join(self._lines[first:end])
            _write_inline(self._writer, source, self._indents[-1])
        self._line = end - 1

    def _leaf(self, token: Token, first: int, end: int) -> None:
        if token.type == "hr":
            self._go_to(first)
            self._writer.write(RULE)
        elif token.type == "table":
            self._table(token, first)
        else:
            self._code(token, first)
        self._line = end - 1

    def _code(self, token: Token, line: int) -> None:
        self._start_line(line)
        info = token.info.strip()
        if not token.content.strip():
            self._writer.write(token.markup + info + "\n" + token.markup)
            return
        language, _, rest = info.partition(" ")
        if not LANGUAGE.fullmatch(language):
            language, rest = "", info
        if rest:
            self._writer.write(rest.strip() + "\n")
        self._writer.marked("block", token.content.removesuffix("\n"), language)

    def _table(self, token: Token, line: int) -> None:
        if self._table_mode == "code":
            self._start_line(line)
            self._writer.marked("block", tables.aligned(token.meta["rows"], unstyled))
            return
        self._go_to(line)
        newline = "\n" + self._indents[-1]
        points = tables.bullets(token.meta["rows"]) if self._table_mode == "bullets" else []
        rows = points or [token.content.split("\n")]
        for number, row in enumerate(rows):
            self._writer.write("\n" + newline if number else "")
            self._writer.open("unit")
            for index, text in enumerate(row):
                self._writer.write(newline if index else "")
                _write_inline(self._writer, text)
            self._writer.close()
