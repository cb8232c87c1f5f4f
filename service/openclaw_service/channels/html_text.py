"""Reading a message that comes as HTML, as on Matrix and Teams."""

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

_MEANINGFUL = "a, blockquote, code, del, ol, pre, s, strike, table, ul"
_MAX_TAGS = 2000  # reading them blocks the event loop

_converter = MarkdownConverter(
    escape_asterisks=False, escape_underscores=False, bullets="-", heading_style="atx"
)


def parse_html(html: str) -> Tag | None:
    """None for one so rich that its plain text must do."""
    return BeautifulSoup(html, "html.parser") if html.count("<") <= _MAX_TAGS else None


def has_meaningful_formatting(html: Tag) -> bool:
    """Whether the plain text that comes with it would lose something, such as a link."""
    return html.select_one(_MEANINGFUL) is not None


def as_markdown(html: Tag) -> str:
    for link in html.select("a[title]"):  # it only repeats the address
        del link["title"]
    try:
        return str(_converter.convert_soup(html)).strip()
    except RecursionError:
        return html.get_text()
