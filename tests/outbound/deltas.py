"""Ways to cut a text into the deltas of a stream."""

from itertools import pairwise

from hypothesis import strategies as st


def every_cut(text):
    """Into single characters, and into two at each position."""
    return [list(text), *([text[:at], text[at:]] for at in range(len(text) + 1))]


@st.composite
def cut_texts(draw, pieces, most=14):
    text = "".join(draw(st.lists(pieces, max_size=most)))
    cuts = draw(st.lists(st.integers(0, len(text)), max_size=12))
    return [text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text)])]
