"""The text that each kind of document gives, and the cause when it gives none."""

import io
from datetime import datetime
from zipfile import ZIP_DEFLATED, ZipFile

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from openclaw_store.media import documents, worker
from tests.media.samples import pdf, saved

PRICES = "item;price\nsmørbrød;4711\n김치;12"


@pytest.fixture
def read(tmp_path):
    def read(content, max_chars=10_000):
        (tmp_path / "file").write_bytes(content)
        return worker.read(tmp_path / "file", max_chars)

    return read


def zipped(**members):
    with ZipFile(stream := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(read, encoding, line_end):
    assert read(PRICES.replace("\n", line_end).encode(encoding)) == (None, PRICES, None)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("item,price\nsmørbrød,4711", "cp1252"),
        ("año,señor\n1,Muñoz", "cp1252"),
        ("imię;miasto\nŁukasz;Łódź", "cp1250"),
        ("이름,가격\n김치,4711", "cp949"),
    ],
)
def test_an_older_encoding_is_read_and_the_guess_is_named(read, text, encoding):
    first, rest = read(text.encode(encoding)).text.split("\n", 1)
    assert rest == text and "Not saved as UTF-8" in first


@pytest.mark.parametrize("text", ["Zürich 👨‍💻", "Grüße\0 aus München", "\x1b[32mJosé\x1b[0m"])
def test_odd_characters_do_not_make_utf_8_pass_for_something_else(read, text):
    assert read(text.encode()).text == text


def test_a_long_text_is_read_right_wherever_a_character_is_cut(read):
    for start in ("", "a", "ab"):
        text = start + "김치" * 100_000
        assert read(text.encode()).text == text[:10_000]


@pytest.mark.parametrize("text", ["BMI,weight\n22,70", "It begins with %PDF-1.4.", "PK,name\n1,a"])
def test_text_that_begins_like_another_format_is_text(read, text):
    assert read(text.encode()).text == text


@pytest.mark.parametrize("password", [None, ""])
def test_a_pdf_is_read_page_by_page(read, password):
    assert read(pdf("Pier 4711", "", "Noon", password=password)).text == (
        "[Page 1]\nPier 4711\n[Page 2 has no text. If it is a scan, it cannot be read.]\n"
        "[Page 3]\nNoon"
    )


def test_word_gives_all_that_a_reader_sees(read):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Draft"
    paragraph = document.add_paragraph("Rent:\t")
    for change in ("del><w:r><w:delText>900</w:delText>", "ins><w:r><w:t>950</w:t>"):
        tag, inside = change[:3], change[3:]
        paragraph._p.append(parse_xml(f"<w:{tag} {nsdecls('w')}{inside}</w:r></w:{tag}>"))
    row = document.add_table(1, 3).rows[0]
    row.cells[0].text, row.cells[2].text = "Room", "two\nlines"
    document.add_paragraph("Signed")
    text = read(saved(document)).text
    assert text == "[Header] Draft\nRent:\t950\n| Room |  | two lines |\nSigned"


def test_slides_are_read_in_order(read):
    slide = '<sld xmlns:a="a"><a:p><a:r><a:t>Point {}</a:t></a:r></a:p></sld>'
    slides = {f"ppt/slides/slide{n}.xml": slide.format(n) for n in (10, 2)}
    assert read(zipped(**slides)).text == "[Slide 2]\nPoint 2\n[Slide 10]\nPoint 10"


def test_excel_gives_each_sheet_as_it_is_shown(read):
    book = openpyxl.Workbook()
    book.active.title = "Sales"
    book.active.append(["a, b", datetime(2027, 1, 4), 0.1 + 0.2, 0.25, 501, None, "=C1*2"])
    book.active["D1"].number_format, book.active["E1"].number_format = "0%", "00000"
    book.create_sheet("Notes")["B3"] = True
    assert read(saved(book)).text == (
        '[Sheet: Sales]\n"a, b",2027-01-04,0.3,25%,00501,,=C1*2\n[Sheet: Notes]\n,True'
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (bytes(range(256)) * 20, "not text, PDF"),
        (zipped(notes="x"), "not text, PDF"),
        (zipped(notes="x")[:30], "damaged"),
        (pdf("secret", password="pw"), "password"),
        (pdf("cut short")[:100], "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "old Office format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_has_a_cause(read, content, cause):
    contents = read(content)
    assert contents.text == "" and cause in contents.problem


def test_a_reader_that_runs_out_of_time_keeps_what_it_has(read, monkeypatch):
    def slow(path):
        yield "so far"
        raise worker._OutOfTime

    monkeypatch.setattr(documents, "text_of", slow)
    assert read(b"x")[1:] == ("so far", "reading it takes more than 20 seconds")


def test_reading_stops_at_each_limit_and_keeps_what_came_before(read, monkeypatch):
    assert read(b"0123456789", 10) == (None, "0123456789", None)
    assert read(b"0123456789", 4)[1:] == ("0123", "it is longer than the 4 characters that fit")
    monkeypatch.setattr(documents, "MAX_DOCUMENT_PAGES", 1)
    assert read(pdf("one", "two"))[1:] == ("[Page 1]\none", "it has more than 1 pages")
    monkeypatch.setattr(documents, "MAX_UNPACKED_BYTES", 1000)
    assert "unpacks to more than 1,000" in read(saved(docx.Document())).problem
