"""Strict readers of each markup: they fail on anything that the platform would not take."""

import html
import json
import re

from markdown_it import MarkdownIt

from openclaw_store.channel import Traits
from openclaw_store.config.policy import ChunkPolicy
from openclaw_store.outbound.markup import chunk

MARKUPS = ["plain", "markdown", "telegram", "slack", "whatsapp", "matrix", "msteams"]
COMMONMARK = MarkdownIt("commonmark", {"html": False}).enable("strikethrough")

TEXT = r"(?:[^<>&]|&(?:lt|gt|amp|nbsp);)"
HTML_PART = re.compile(
    rf"(?P<text>{TEXT}+)|<br>|</(?P<close>[\w-]+)>|<(?P<open>b|i|s|code|pre|blockquote"
    r"|tg-spoiler|span(?= data-mx-spoiler>)"
    r'|code(?= class="language-[\w+#.-]+">)'
    r'|a(?= href="(?i:https?://|mailto:)(?:[^"<>&\s]|&(?:lt|gt|amp|quot);)+">))(?: [^<>]+)?>'
)
SLACK = re.compile(
    rf"(?m)(?:^> |{TEXT}|<(?:[@#][A-Z0-9]|(?i:https?://|mailto:))(?:(?!\n){TEXT})*>)*+"
)
STYLES = {"b", "i", "s", "tg-spoiler"}
TELEGRAM_PARENTS = {
    **dict.fromkeys(STYLES, STYLES | {"a", "blockquote"}),
    "a": STYLES | {"blockquote"},
    "code": {"pre", "blockquote"},
    "pre": {"blockquote"},
    "blockquote": set(),
}


def split(text, markup, limit=4000, verbatim=False, **policy):
    """Chunk the text, and check that the platform would take every chunk."""
    chunks = chunk(text, Traits(markup, limit), ChunkPolicy(**policy), verbatim=verbatim)
    for each in chunks:
        check(each, markup, limit)
    return chunks


def sent(text, markup, limit=4000, **options):
    return [each.formatted or each.text for each in split(text, markup, limit, **options)]


def units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def squeezed(text):
    return "".join(text.split())


def check(each, markup, limit):
    assert each.text.strip()
    assert units(each.text) <= limit
    if markup == "slack":
        assert SLACK.fullmatch(each.formatted or each.text)
    if each.formatted is None:
        return
    assert markup not in ("plain", "markdown")
    if markup in ("slack", "whatsapp", "msteams"):
        assert units(each.formatted) <= limit
        return
    visible, entities = read_html(each.formatted, markup)
    assert visible.strip()
    assert units(visible) <= limit
    if markup == "telegram":
        assert entities <= 100
        assert len(each.formatted.encode()) <= 32_768
    else:
        assert 2 * len(json.dumps(each, ensure_ascii=False).encode()) < 62_000


def read_html(markup_text, markup="telegram"):
    """The visible text, and the number of entities."""
    visible, stack, entities, position = "", [], 0, 0
    while position < len(markup_text):
        part = HTML_PART.match(markup_text, position)
        assert part, markup_text[position:]
        position = part.end()
        if part["open"]:
            assert part["open"] not in stack
            assert markup == "matrix" or set(stack) <= TELEGRAM_PARENTS[part["open"]]
            entities += "pre" not in stack
            stack.append(part["open"])
        elif part["close"]:
            assert stack.pop() == part["close"]
        else:
            assert markup == "matrix" or not re.search("<br>|&nbsp;", part[0])
            visible += html.unescape(part["text"] or "\n")
    assert not stack
    return visible, entities


def fences(markdown):
    """The code blocks of a message, none of which may be left open."""
    tokens = COMMONMARK.parse(markdown + "\n\nend")
    assert tokens[-1].type == "paragraph_close"
    return [token for token in tokens if token.type == "fence"]


def styled_characters(markdown):
    """Each visible character as CommonMark shows it, with the elements around it."""
    characters, stack = [], []
    for block in COMMONMARK.parse(markdown):
        for token in block.children or [block]:
            if token.tag in ("blockquote", "strong", "em", "s", "a"):
                stack.append(token.tag) if token.nesting > 0 else stack.pop()
            around = frozenset([*stack, token.tag, token.info]) - {""}
            characters += [(char, around) for char in squeezed(token.content)]
    return characters
