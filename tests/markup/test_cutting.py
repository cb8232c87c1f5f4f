"""Where a long reply is cut, and what is carried over the cut."""

import pytest

from openclaw_store.channel import Traits
from openclaw_store.config.policy import ChunkPolicy
from openclaw_store.outbound.markup import chunk
from tests.markup.platforms import MARKUPS, fences, read_html, sent, split, squeezed

CODE = "\n".join(f"    value_{number:03} = 1234" for number in range(300))


def blocks(text, **policy):
    return [block for each in sent(text, "markdown", 2000, **policy) for block in fences(each)]


@pytest.mark.parametrize(("configured", "size"), [(None, 10), (5, 5), (99, 10)])
def test_the_configured_limit_can_only_lower_the_platforms(configured, size):
    chunks = chunk("x" * 20, Traits(text_limit=10), ChunkPolicy(configured))
    assert {len(each.text) for each in chunks} == {size}


def test_length_is_counted_in_utf16_units():
    assert sent("😀" * 5, "plain", 5) == ["😀😀", "😀😀", "😀"]


def test_a_cut_prefers_a_newline_and_then_a_space():
    assert sent("one two\n  three four five", "plain", 15) == ["one two", "  three four", "five"]


def test_newline_mode_prefers_a_blank_line():
    text = "one\n\ntwo\nthree\nfour"
    assert sent(text, "plain", 15) == ["one\n\ntwo\nthree", "four"]
    assert sent(text, "plain", 15, mode="newline") == ["one", "two\nthree\nfour"]


def test_a_list_marker_is_not_left_alone():
    assert sent("1. " + "x" * 10, "plain", 10) == ["1. xxxxxxx", "xxx"]


def test_a_word_that_would_open_a_fence_does_not_start_a_message():
    assert sent("you type ``` first", "markdown", 10) == ["you", "type ```", "first"]


def test_a_fence_that_fits_a_message_moves_there_whole():
    fence = "```py\n" + "x = 1\n\n" * 10 + "```"
    for mode in ("length", "newline"):
        assert sent(f"{'a ' * 20}b\n{fence}", "markdown", 100, mode=mode)[1:] == [fence]


def test_a_fence_that_just_fits_is_not_cut_for_the_sake_of_what_follows():
    fence = "```\n" + "x\n" * 46 + "```"
    assert sent(fence + "\n&&&&&&", "slack", 100) == [fence, "&amp;" * 6]


@pytest.mark.parametrize("marker", ["```", "~~~~"])
def test_a_long_fence_is_reopened_with_its_marker_and_language(marker):
    parts = blocks(f"{marker}python\n{CODE}\n{marker}")
    assert len(parts) == 4
    assert {(part.markup, part.info) for part in parts} == {(marker, "python")}
    assert "".join(part.content for part in parts) == CODE + "\n"


def test_a_long_fence_keeps_its_language_and_indentation_in_html():
    messages = sent(f"```python\n{CODE}\n```", "telegram", 2000)
    assert all(each.startswith('<pre><code class="language-python">') for each in messages)
    assert "\n".join(read_html(each)[0] for each in messages) == CODE


@pytest.mark.parametrize("line", ["x" * 5000, "  " + "ab  " * 1250 + "c"], ids=["solid", "spaced"])
def test_one_long_line_of_code_keeps_every_character(line):
    assert "".join(part.content[:-1] for part in blocks(f"```\n{line}\n```")) == line


@pytest.mark.parametrize("length", [1990, 2500])
def test_an_opening_line_that_leaves_no_room_goes_ahead_of_the_code(length):
    text = f"{'```':z<{length}}\n{CODE[:500]}\n```"
    assert "".join(part.content for part in blocks(text)) == CODE[:500] + "\n"
    for markup in MARKUPS:
        assert "".join(sent(text, markup, 2000)).count("z") == length - 3


def test_backticks_followed_by_a_word_do_not_close_a_fence():
    parts = blocks(f"```md\n```inner\n{CODE}\n```")
    assert "".join(part.content for part in parts) == f"```inner\n{CODE}\n"


def test_a_fence_in_a_list_is_closed_and_reopened():
    indented = f"```py\n{CODE}\n```".replace("\n", "\n   ")
    assert "".join(part.content for part in blocks(f"1. Run:\n   {indented}")) == CODE + "\n"


@pytest.mark.parametrize(
    ("markup", "opening", "closing"),
    [
        ("markdown", "> **", "**"),
        ("slack", "> *", "*"),
        ("whatsapp", "> *", "*"),
        ("telegram", "<blockquote><b>", "</b></blockquote>"),
        ("matrix", "<blockquote><b>", "</b></blockquote>"),
        ("plain", "> ", ""),
    ],
)
def test_bold_and_quoting_carry_on_in_the_next_message(markup, opening, closing):
    messages = sent(f"> **{'word ' * 999}word**", markup, 2000)
    assert len(messages) == 3
    assert all(each.startswith(f"{opening}word") for each in messages)
    assert all(each.endswith(f"word{closing}") for each in messages)


@pytest.mark.parametrize("markup", MARKUPS)
@pytest.mark.parametrize("link", ["[a long label](https://e.com/a_b)", "https://e.com/some/page"])
@pytest.mark.parametrize("before", ["word " * 398, "한" * 1990], ids=["words", "solid"])
def test_a_link_is_kept_whole(markup, link, before):
    assert sent(before + link, markup, 2000)[1:] == sent(link, markup)


@pytest.mark.parametrize("markup", MARKUPS)
def test_a_link_longer_than_a_message_is_spelled_out(markup):
    target = "https://e.com/" + "x" * 300
    assert target in squeezed("".join(sent(f"[label]({target})", markup, 100)))


@pytest.mark.parametrize("markup", MARKUPS)
@pytest.mark.parametrize("tables", ["code", "bullets", "off"])
def test_a_table_is_cut_only_between_rows(markup, tables):
    rows = "".join(f"| left {number} | right {number} end |\n" for number in range(200))
    messages = sent(f"| a | b |\n|---|---|\n{rows}", markup, 2000, tables=tables)
    assert len(messages) > 1
    assert all(each.count("left") == each.count("end") for each in messages)
    assert sum(each.count("left") for each in messages) == 200


@pytest.mark.parametrize(
    ("markup", "bold"),
    [("telegram", "<b>ab</b>"), ("slack", "*ab*"), ("whatsapp", "*ab*"), ("markdown", "**ab**")],
)
def test_a_thousand_bold_words_all_stay_bold(markup, bold):
    messages = sent("**ab** " * 1000, markup, 2000)
    assert " ".join(messages).split() == [bold] * 1000
    assert len(messages) <= 11


@pytest.mark.parametrize("markup", ["telegram", "matrix", "slack"])
def test_escapes_cannot_make_a_message_too_large(markup):
    chunks = split(f"**a{'&' * 20_000}a**", markup, 16_000)
    assert "".join(each.text for each in chunks) == f"a{'&' * 20_000}a"


def test_the_line_limit_cuts_prose_but_not_code():
    fence = "```\n" + "x\n" * 30 + "```"
    messages = sent("line\n" * 20 + fence + "\nend", "markdown", max_lines=17)
    assert messages == ["\n".join(["line"] * 17), "line\nline\nline", fence, "end"]


@pytest.mark.parametrize("markup", MARKUPS)
def test_a_limit_too_small_for_any_marker_still_delivers_the_text(markup):
    assert "".join(each.text for each in split("```py\nabc\n```", markup, 2)) == "abc"


def test_a_grapheme_longer_than_a_message_is_still_delivered():
    text = "e" + "\u0301" * 50
    assert "".join(sent(text, "plain", 20)) == text
