"""Where a streamed text is cut into blocks."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openclaw_store.outbound.blocks import BlockCutter
from openclaw_store.outbound.fences import unclosed_fence
from tests.outbound.deltas import cut_texts

PROSE = ["word", "a", " ", " ", "  ", ". ", "。", "\n", "\n\n", "**", "`x", "[", "]", "|", "é" * 30]
FENCES = ["\n```py\n", "\n```\n", "\n~~~\n", "\n- ```\n", "```", "1", "\r\n", " " * 30]
LIMITS = st.tuples(
    st.integers(0, 50), st.integers(1, 60), st.sampled_from(["paragraph", "newline", "sentence"])
)


def blocks_of(deltas, *limits):
    cutter = BlockCutter(*limits)
    return [block for delta in deltas for block in cutter.feed(delta)] + list(cutter.flush())


def texts_of(text, *limits):
    return [block.text for block in blocks_of([text], *limits)]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(cut_texts(st.sampled_from(PROSE + FENCES), most=40), LIMITS)
def test_blocks_fit_and_lose_nothing_however_the_text_is_cut(deltas, limits):
    text = "".join(deltas)
    blocks = blocks_of(deltas, *limits)
    assert [block.text for block in blocks] == texts_of(text, *limits)
    assert all(0 < len(block.text) <= limits[1] for block in blocks)
    assert "".join("".join(block.source for block in blocks).split()) == "".join(text.split())


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.sampled_from(["word ", "End. ", "line\n", "para\n\n"]), max_size=60), LIMITS)
def test_only_the_last_block_is_shorter_than_the_minimum(words, limits):
    shortest, longest = limits[0], limits[0] + 10
    blocks = texts_of("".join(words), shortest, longest, limits[2])
    assert all(len(block) >= shortest for block in blocks[:-1])
    assert " ".join(blocks).split() == "".join(words).split()


@pytest.mark.parametrize(
    ("preference", "first"),
    [
        ("paragraph", "One two. Three\nfour"),
        ("newline", "One two. Three"),
        ("sentence", "One two."),
    ],
)
def test_the_preference_says_which_break_is_good_enough(preference, first):
    assert texts_of("One two. Three\nfour\n\nfive", 5, 100, preference)[0] == first


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Aaaaa bb\ncc. dd ee ffffffffff", "Aaaaa bb"),
        ("Aaaaa bb cc. dd ee ffffffffff", "Aaaaa bb cc."),
        ("Aaaaa bb cc, dd ee ffffffffff", "Aaaaa bb cc, dd ee"),
        ("Aaaaa **bb cc. dd ee** ffffff", "Aaaaa"),
        ("Aaaaa [bb cc. dd ee ff](link)", "Aaaaa"),
        ("A" * 30, "A" * 20),
        ("A" * 18 + "👨‍👩‍👧", "A" * 18),
    ],
)
def test_a_full_block_takes_the_best_break_there_is(text, first):
    assert texts_of(text, 5, 20, "paragraph")[0] == first


def test_a_block_is_ready_as_soon_as_its_break_has_arrived():
    assert [b.text for b in BlockCutter(3, 100, "paragraph").feed("First.\n\n")] == ["First."]


def test_a_fence_that_fits_is_kept_whole():
    code = "```\na = 1\n\nb = 2\n```"
    assert texts_of(f"{code}\n\nAfter.", 3, 100, "paragraph") == [code, "After."]


@pytest.mark.parametrize("lines", [[f"    value_{n} = {n}" for n in range(40)], ["x" * 500]])
def test_a_long_fence_is_closed_and_reopened_in_each_block(lines):
    text = "\n".join(["```python", *lines, "```"])
    blocks = blocks_of(text, 40, 100, "paragraph")
    assert all(b.text.startswith("```python\n") and not unclosed_fence(b.text) for b in blocks)
    assert "".join(line for b in blocks for line in b.text.split("\n")[1:-1]) == "".join(lines)
    assert "".join(block.source for block in blocks) == text
