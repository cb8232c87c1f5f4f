"""Whatever the text and the limit, chunks fit, are valid alone, and join back to the whole."""

import re
from itertools import accumulate

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from openclaw_store.outbound import markup as package
from openclaw_store.outbound.markup import parser
from tests.markup.platforms import (
    MARKUPS,
    fences,
    read_html,
    split,
    squeezed,
    styled_characters,
)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
NO_LIMIT = 10_000_000

GRAPHEMES = ["a", "한", "😀", "👩‍👩‍👧", "🇰🇷", "e\u0301", "👍🏽", "1️⃣", "각", "कि", " \u0301"]
SCRAPS = [
    *["*", "**", "_", "~~", "`", "```", "~~~", "[", "]", "(", ")", "![", "](https://e.com/a_b)"],
    *[
        "<",
        ">",
        "&",
        "&amp;",
        "\\",
        "|",
        "||",
        "\n|-|-|\n",
        "a.md",
        "<b>",
        "<!channel>",
        "<@U1>",
        '"',
        "://",
    ],
    *["\n", "\n", "\n\n", "\r\n", " ", " ", "    ", "\t", "\n> ", "\n- ", "\n1. ", "\n# ", "\n```"],
    *["---", "https://e.com/x", "<https://e.com>", "\xa0", "\0", "😀", "Ж", "Ж", "ЖЖЖ ЖЖ"],
]


def joined(parts, separator, max_size):
    return st.lists(parts, min_size=1, max_size=max_size).map(separator.join)


def around(parts, *templates):
    return st.builds(str.format, st.sampled_from(templates), parts)


noise = joined(st.sampled_from(SCRAPS), "", 60)
words = joined(st.sampled_from(["one", "three", "한국어", "😀x", "a<b", "R&D"]), " ", 8)
phrases = around(words, "{}", "**x{}**", "*x{}*", "~~x{}~~", "`{}`", "**x *y {}* z**")
lines = joined(phrases | st.just("[a link](https://e.com/a_b)"), " ", 4)
code = joined(around(words, "{}", "    {}", "{}\n", "```{}"), "\n", 8)
blocks = st.one_of(
    joined(lines, "\n", 3),
    joined(around(lines, "> {}", "> {}\n>"), "\n", 3),
    joined(around(lines, "- {}"), "\n", 3),
    around(lines, "> **x\n> {} y**").filter(lambda text: text.count("*") == 4),
    around(code, "```py\n{}\n```", "~~~~\n{}\n~~~~"),
    around(code, "```py\n{}\n```").map(lambda text: "> " + text.replace("\n", "\n> ")),
)
documents = joined(blocks, "\n\n", 4)
policies = st.fixed_dictionaries(
    {
        "mode": st.sampled_from(["length", "newline"]),
        "max_lines": st.sampled_from([None, 1, 5]),
        "tables": st.sampled_from(["code", "bullets", "off"]),
    }
)


@pytest.mark.parametrize("markup", MARKUPS)
@seeded
@given(noise, st.integers(5, 120), policies)
def test_any_text_gives_valid_chunks_and_loses_no_letter(markup, text, limit, policy):
    shown = "".join(each.text for each in split(text, markup, limit, **policy))
    assert bool(shown) == bool(text.strip())
    if not re.search(r"```|~~~|\|", text):
        assert shown.count("Ж") == text.count("Ж")
    elif markup == "markdown" and limit > 50:  # a language or a label may be repeated
        assert shown.count("Ж") >= text.count("Ж")


@pytest.mark.parametrize("markup", ["plain", "telegram", "slack", "whatsapp", "matrix", "msteams"])
@seeded
@given(noise | documents, st.integers(5, 120), policies)
def test_the_chunks_join_back_to_the_uncut_text(markup, text, limit, policy):
    def read(chunks):
        return re.sub("[>|]", "", squeezed("".join(each.text for each in chunks)))

    whole = split(text, markup, NO_LIMIT, tables=policy["tables"])
    assert read(split(text, markup, limit, **policy)) == read(whole)


@seeded
@given(documents, st.integers(50, 200), policies)
def test_markdown_shows_every_character_in_the_same_style_after_cutting(text, limit, policy):
    shown = []
    for each in split(text, "markdown", limit, **policy):
        fences(each.text)
        shown += styled_characters(each.text)
    assert shown == styled_characters(text)


@seeded
@given(documents, st.integers(50, 200))
def test_telegram_shows_the_same_words_with_and_without_markup(text, limit):
    for each in split(text, "telegram", limit):
        visible = read_html(each.formatted)[0] if each.formatted else each.text
        readable = re.sub(r"(?m)^> | \(https://e.com/a_b\)", "", each.text)
        assert visible == readable


@seeded
@given(noise)
def test_markdown_that_is_parsed_but_needs_no_cut_is_sent_as_written(text):
    text = "|\n\n" + re.sub(r"[|\r`~]", "", text) + "`a`"
    assert [each.text for each in split(text, "markdown", NO_LIMIT)] == [text]


@pytest.mark.parametrize("markup", MARKUPS)
@seeded
@given(noise, st.integers(5, 60))
def test_verbatim_text_keeps_every_character(markup, text, limit):
    chunks = split(text, markup, limit, verbatim=True)
    assert squeezed("".join(each.text for each in chunks)) == squeezed(text)


@seeded
@given(joined(st.sampled_from(GRAPHEMES), "", 60), st.integers(10, 30), st.sampled_from(MARKUPS))
def test_no_cut_falls_inside_a_grapheme(text, limit, markup):
    texts = [each.text for each in split(text, markup, limit)]
    assert "".join(texts) == text
    assert set(accumulate(map(len, texts))) <= set(accumulate(map(len, regex.findall(r"\X", text))))


@settings(seeded, max_examples=300)
@given(joined(st.sampled_from([*"aa1  \n\n.)-+#>=!:]\xa0\x0b", "https://e.com"]), "", 12))
def test_the_shortcut_for_plain_text_agrees_with_the_parser(text):
    quick = [split(text, markup) for markup in ("telegram", "slack")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(package, "_without_parsing", lambda *_: None)
        assert [split(text, markup) for markup in ("telegram", "slack")] == quick


@settings(seeded, max_examples=300)
@given(
    joined(st.sampled_from([*" *_a한.[|", "**a b**", " **a**", "[a b](https://e.com/a_b)"]), "", 8)
)
def test_the_shortcuts_for_bold_and_links_agree_with_the_parser(text):
    quick = split(text, "telegram")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parser, "_SIMPLE_BOLD", re.compile("(?!)"))
        patch.setattr(parser, "_SIMPLE_LINK", re.compile("(?!)"))
        assert split(text, "telegram") == quick


@seeded
@given(documents.filter(lambda text: "> ```" not in text))
def test_teams_shows_the_words_that_were_written_with_their_styles(text):
    def words(markdown):
        kept = {"strong", "em", "s", "a", "blockquote"}
        pairs = styled_characters(markdown)
        return [(char, around & kept) for char, around in pairs if char.isalnum()]

    [whole] = split(text, "msteams", NO_LIMIT)
    assert words(whole.formatted or whole.text) == words(text)
