"""A document's text, piece by piece, so that the caller can stop at its limit.

A file is known by its content, not its name. Each library is imported for its own kind only.
"""

import csv
import io
import re
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from openclaw_store.limits import MAX_DOCUMENT_CHARS, MAX_DOCUMENT_PAGES, MAX_UNPACKED_BYTES
from openclaw_store.media.contents import Unreadable

_PDF = re.compile(rb"^\W*%PDF-\d", re.MULTILINE)
_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_UNKNOWN_KIND = "it is not text, PDF, Word (.docx), Excel (.xlsx), slides (.pptx) or a picture"

_TEXT_BYTES = 5 * MAX_DOCUMENT_CHARS
"""In any encoding, more than a model is given."""

_SLIDE = re.compile(r"ppt/slides/slide(\d+)\.xml")
_WORD_PARTS = ("header", "document", "footnotes", "endnotes", "comments", "footer")
_WORD_SIGNS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_WORD_UNSEEN = ("del", "moveFrom", "Fallback", "rPr")


def text_of(path: Path) -> Iterator[str]:
    with path.open("rb") as stream:
        head = stream.read(1024)
    if head.startswith(_OLD_OFFICE):
        raise Unreadable("it has a password, or is in an old Office format such as .doc or .xls")
    if head.startswith(_ZIP):
        return _office(path)
    return _pdf(path) if _PDF.search(head) else _plain(path)


def _plain(path: Path) -> Iterator[str]:
    from chardet import EncodingEra, detect

    with path.open("rb") as stream:
        content = stream.read(_TEXT_BYTES)
    encoding = detect(
        content, encoding_era=EncodingEra.MODERN_WEB, prefer_superset=True, max_bytes=_TEXT_BYTES
    )["encoding"]
    if encoding is None:
        raise Unreadable(_UNKNOWN_KIND)
    if not (content.isascii() or encoding.lower().startswith("utf")):
        yield f"[Not saved as UTF-8. It was read as {encoding}, so letters may be wrong.]\n"
    yield from io.StringIO(content.decode(encoding, "replace"), newline=None)


def _pdf(path: Path) -> Iterator[str]:
    from pypdf import PdfReader

    reader = PdfReader(path)
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("it has a password")
    for number, page in enumerate(reader.pages, 1):
        if number > MAX_DOCUMENT_PAGES:
            raise Unreadable(f"it has more than {MAX_DOCUMENT_PAGES} pages")
        text = page.extract_text().strip()
        if text:
            yield f"[Page {number}]\n{text}\n"
        else:
            yield f"[Page {number} has no text. If it is a scan, it cannot be read.]\n"
    for name, field in (reader.get_fields() or {}).items():
        if field.value:
            yield f"[Form field] {name}: {field.value}\n"


def _office(path: Path) -> Iterator[str]:
    with ZipFile(path) as archive:
        names = sorted(archive.namelist())
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Unreadable(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
        if "xl/workbook.xml" in names:
            yield from _excel(path)
        elif any(name.startswith("word/document") for name in names):
            for part in _WORD_PARTS:
                for name in filter(re.compile(rf"word/{part}\d*\.xml").fullmatch, names):
                    if text := _word_text(ElementTree.fromstring(archive.read(name))).strip():
                        yield f"{text}\n" if part == "document" else f"[{part.title()}] {text}\n"
        elif slides := {int(found[1]): name for name in names if (found := _SLIDE.fullmatch(name))}:
            for number, name in sorted(slides.items()):  # Their text has Word's tags.
                yield f"[Slide {number}]\n{_word_text(ElementTree.fromstring(archive.read(name)))}"
        else:
            raise Unreadable(_UNKNOWN_KIND)


def _word_text(node: ElementTree.Element) -> str:
    """All that a reader sees, also in text boxes, content controls and tracked insertions."""
    tag = node.tag.rpartition("}")[2]
    if tag == "t":
        return node.text or ""
    if tag == "pPr":
        return "- " if node.find("{*}numPr") is not None else ""
    if tag in _WORD_UNSEEN or tag in _WORD_SIGNS:
        return _WORD_SIGNS.get(tag, "")
    text = "".join(map(_word_text, node))
    if tag == "tc":
        return f"| {' '.join(text.split())} "
    return {"p": f"{text}\n", "tr": f"{text}|\n"}.get(tag, text)


def _excel(path: Path) -> Iterator[str]:
    """Each sheet as CSV. A formula that was saved without its result is shown itself."""
    from openpyxl import load_workbook

    content = path.read_bytes()
    books = [
        load_workbook(io.BytesIO(content), read_only=True, data_only=data_only).worksheets
        for data_only in (True, False)
    ]
    sheets: tuple[Any, ...]
    for sheets in zip(*books, strict=True):
        yield f"[Sheet: {sheets[0].title}]\n"
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs state a wrong size.
        for results, formulas in zip(*(sheet.rows for sheet in sheets), strict=True):
            row = list(map(_cell_text, results, formulas))
            while row and not row[-1]:
                row.pop()
            if row:
                csv.writer(line := io.StringIO(), lineterminator="\n").writerow(row)
                yield line.getvalue()


def _cell_text(result: Any, formula: Any) -> str:
    value = result.value
    if value is None:
        return formula.value if isinstance(formula.value, str) and result.data_type == "n" else ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) not in (int, float):
        return str(value)
    shown_as = result.number_format or ""
    if shown_as.endswith("%"):
        return f"{value * 100:.15g}%"
    digits = f"{value:.15g}" if isinstance(value, float) else str(value)
    return digits if shown_as.strip("0") else digits.zfill(len(shown_as))
