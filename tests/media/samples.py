"""Small files of each kind, and sending one."""

import io
from itertools import count

from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from openclaw_store import Attachment

_refs = count()


def attach(person, content, mime="application/octet-stream", name=None, **fields):
    ref = f"file{next(_refs)}"
    person.channel.files[ref] = content
    return Attachment(ref=ref, mime=mime, name=name, **fields)


def saved(document, *arguments, **options):
    document.save(stream := io.BytesIO(), *arguments, **options)
    return stream.getvalue()


def picture(size=(4, 2), kind="PNG", colour="red", **options):
    return saved(Image.new("RGB", size, colour), kind, **options)


def pdf(*pages, password=None):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    fonts = DictionaryObject({NameObject("/F1"): font})
    for text in pages:
        page, content = writer.add_blank_page(612, 792), StreamObject()
        content.set_data(f"BT /F1 12 Tf 72 720 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(stream := io.BytesIO())
    return stream.getvalue()
