"""Turning a reply's Markdown into a platform's messages."""

from pkgutil import resolve_name

from openclaw_store import Traits
from openclaw_store.config import BUILT_IN_PLATFORMS, platform
from openclaw_store.config.policy import ChunkPolicy
from openclaw_store.outbound.markup import chunk
from tests.benchmarks.library import ANSWER
from tests.benchmarks.measuring import Figure, Stopwatch, expect

PROSE = (
    "A **bold** claim needs `code`, a [source](https://example.org/a) and 번역된 글. " * 4
    + "\n\n- first\n- second\n\n```python\nfor line in lines:\n    print(line)\n```\n\n"
)
SHAPES = {
    "prose": ("", PROSE),
    "no spaces": ("", "abcdefghij"),
    "no spaces, Japanese": ("", "明日の会議は三時です"),
    "one fence": ("```python\n", "total = total + price * count\n"),
    "one table": ("| part | count |\n|---|---|\n", "| chain | 4 |\n"),
    "one list": ("", "- an *item* that has as many words as a model usually gives one\n"),
}
LINEAR = 2
"""How much more a kilobyte may cost in a large text than in a small one."""


def essay(paragraph, length):
    return paragraph * (length // len(paragraph))


def pieces(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def _cpu_ms(text, traits, repeats):
    chunk(PROSE, traits, ChunkPolicy())  # The parser is imported at its first use.
    with Stopwatch() as took:
        for _ in range(repeats):
            chunks = chunk(text, traits, ChunkPolicy())
    expect([each for each in chunks if len(each.text) > traits.text_limit], [])
    assert sum(len(each.text) for each in chunks) > len(text) / 2
    return took.cpu_ms / repeats


async def rendering(bench):
    """A short plain reply and a long Markdown one, for each channel."""
    for name in BUILT_IN_PLATFORMS:
        traits = resolve_name(platform(name).channel).traits
        short = _cpu_ms(ANSWER, traits, bench.size(2000))
        yield Figure(f"{name}, one sentence", short * 1000, "CPU µs")
        yield Figure(f"{name}, 10 KB", _cpu_ms(essay(PROSE, 10_000), traits, 10), "CPU ms")


async def chunking(bench):
    """Awkward texts of 10 KB and 1 MB, cut as HTML and as Markdown."""
    kb = bench.size(1000)
    for markup in ("telegram", "markdown"):
        for shape, (opening, unit) in SHAPES.items():
            small = _cpu_ms(opening + essay(unit, 10_000), Traits(markup), 10)
            large = _cpu_ms(opening + essay(unit, kb * 1000), Traits(markup), 1)
            name = f"{markup}, {shape}"
            yield Figure(f"{name}, 10 KB", small, "CPU ms")
            yield Figure(f"{name}, {kb} KB", large, "CPU ms", at_most=LINEAR * small * kb / 10)
