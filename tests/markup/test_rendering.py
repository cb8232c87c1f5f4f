"""What a reply that fits one message looks like on each platform."""

import re
import subprocess
import sys

import pytest

from openclaw_store import ConfigError
from openclaw_store.values.reply import Chunk
from tests.markup.platforms import MARKUPS, sent, split

TABLE = "| Name | Qty |\n|---|--:|\n| **배** | 3 |\n| apple | 12 |"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("plain", "b i s c l (https://e.com/a_b_c)"),
        ("markdown", "**b** *i* ~~s~~ `c` [l](https://e.com/a_b_c)"),
        ("whatsapp", "*b* _i_ ~s~ `c` l (https://e.com/a_b_c)"),
        ("slack", "*b* _i_ ~s~ `c` <https://e.com/a_b_c|l>"),
        *[
            (html, '<b>b</b> <i>i</i> <s>s</s> <code>c</code> <a href="https://e.com/a_b_c">l</a>')
            for html in ("telegram", "matrix")
        ],
    ],
)
def test_styles_and_links_take_the_platforms_markup(markup, expected):
    assert sent("**b** *i* ~~s~~ `c` [l](https://e.com/a_b_c)", markup) == [expected]


def test_the_fallback_text_has_no_markup_and_keeps_link_targets():
    assert split("**See [the docs](https://e.com/a_b_c?x=1&y=2)**", "telegram") == [
        Chunk(
            "See the docs (https://e.com/a_b_c?x=1&y=2)",
            '<b>See <a href="https://e.com/a_b_c?x=1&amp;y=2">the docs</a></b>',
        )
    ]


@pytest.mark.parametrize("markup", MARKUPS)
@pytest.mark.parametrize(
    "text",
    [
        *["a < b & c", "Ann <ann_b@example.com>", "one ` backtick", "<b>raw</b> <script>"],
        *["***", "---", "#", "1.", "-", ">", "<!-- note -->", "[a]: https://e.com", "```\n```"],
        *["&nbsp;", "[]()", "2*3*4 and 2**10 or 2**8", "https://e.com/__init__.py", "snake_case_x"],
        *["handlers[0](event)", "[x](javascript:alert(1))", "  one\n  two\n\n\nthree", "a\n==="],
        *["see __init__.py", "x.__dict__ or __len__(x)", r"C:\Users\me\.ssh\_keys", "找*.py和*.js"],
        *[">= 3", "a\n>50% of them", ">>> print(1)\n1"],
        "3. three\n3. again\n\n7) seven\n   more",
    ],
)
def test_text_that_is_not_formatting_stays_as_written(markup, text):
    assert [each.text for each in split(text, markup)] == [text]


@pytest.mark.parametrize("markup", MARKUPS)
@pytest.mark.parametrize("text", ["", " \n\t\xa0"])
def test_blank_text_gives_no_message(markup, text):
    assert split(text, markup) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a < b & c", "a < b & c"),
        ("**a** <i>b</i> & c", "<b>a</b> &lt;i&gt;b&lt;/i&gt; &amp; c"),
        ("**注意：**这是**「重点」**。", "<b>注意：</b>这是<b>「重点」</b>。"),
        ('**API(키)**는 **"값"**이다', '<b>API(키)</b>는 <b>"값"</b>이다'),
        (r"__bold__. **C:\a\.b** C:\\c \*", r"<b>bold</b>. <b>C:\a\.b</b> C:\c *"),
        (">a\n>= 3", "<blockquote>a</blockquote>\n&gt;= 3"),
        ("# Title\r\ntext", "<b>Title</b>\ntext"),
        ("**run `ls` now**", "<b>run </b><code>ls</code><b> now</b>"),
        ("[`ls`](https://e.com)", '<a href="https://e.com">ls</a>'),
        ('[a](https://e.com/"x)', '<a href="https://e.com/&quot;x">a</a>'),
        ("![cat](https://e.com/c.png)", '<a href="https://e.com/c.png">cat</a>'),
        ("[app](http://localhost:80)", "app (http://localhost:80)"),
        ("[Ann](mailto:a@e.com)", "Ann (mailto:a@e.com)"),
        ("> a\n> > b\nc", "<blockquote>a\n&gt; b</blockquote>\nc"),
        ("```py\n  a<b\n```", '<pre><code class="language-py">  a&lt;b</code></pre>'),
        ('```"><b>\nx\n```', '"&gt;&lt;b&gt;\n<pre>x</pre>'),
        ("- a\n  - b\n\n    c\n- d", "• a\n  • b\n\n    c\n• d"),
    ],
)
def test_telegram_gets_only_html_that_it_accepts(text, expected):
    assert sent(text, "telegram") == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<!channel> <!subteam^S1> a&b", "&lt;!channel&gt; &lt;!subteam^S1&gt; a&amp;b"),
        ("&lt;!here&gt; [x](!everyone)", "&lt;!here&gt; [x](!everyone)"),
        ("<@U1> in <#C1|general>", "<@U1> in <#C1|general>"),
        ("`<@U1>`", "`&lt;@U1&gt;`"),
        ("[a > b](https://e.com/x|y)", "<https://e.com/x%7Cy|a &gt; b>"),
        ("<https://e.com>", "<https://e.com>"),
        ("> **one\n> two**", "> *one*\n> *two*"),
        ("````md\n```\n````", "```\n``\u200b`\n```"),
    ],
)
def test_slack_keeps_mentions_and_never_pings_a_channel(text, expected):
    assert [each.formatted for each in split(text, "slack")] == [expected]


def test_matrix_keeps_line_breaks_and_indentation():
    assert sent("- **a**\n  - b\n```\nx\n y\n```\nend", "matrix") == [
        "• <b>a</b><br>&nbsp;&nbsp;• b<br><pre><code>x\n y</code></pre>end"
    ]


def test_verbatim_text_is_only_escaped():
    text = " **a** <!here>\n"
    assert split(text, "telegram", verbatim=True) == [Chunk(text)]
    assert split(text, "slack", verbatim=True) == [Chunk(text, " **a** &lt;!here&gt;\n")]


@pytest.mark.parametrize(
    ("markup", "tables", "expected"),
    [
        ("plain", "code", "| Name  | Qty |\n| ----- | --- |\n| 배    |   3 |\n| apple |  12 |"),
        ("plain", "off", TABLE.replace("*", "")),
        ("whatsapp", "bullets", "• Name: *배*\n• Qty: 3\n\n• Name: apple\n• Qty: 12"),
        ("markdown", "bullets", "• Name: **배**\n• Qty: 3\n\n• Name: apple\n• Qty: 12"),
        ("markdown", "off", TABLE),
    ],
)
def test_a_table_is_laid_out_as_configured(markup, tables, expected):
    assert sent(TABLE, markup, tables=tables) == [expected]


def test_a_break_between_the_words_of_a_cell_is_a_space():
    table = "| a | b | c |\n|-|-|-|\n| one<br>two | `x<br>y` | <br> |"
    assert sent(table, "plain", tables="bullets") == ["• a: one two\n• b: x<br>y\n• c: <br>"]


def test_an_aligned_table_goes_in_a_code_block():
    [table] = sent(TABLE, "plain")
    assert sent(TABLE, "markdown") == sent(TABLE, "slack") == [f"```\n{table}\n```"]
    assert sent(TABLE, "telegram") == [f"<pre>{table}</pre>"]


@pytest.mark.parametrize("tables", ["code", "bullets", "off"])
def test_a_ragged_table_loses_no_cell(tables):
    [text] = sent("one|two\n-|-\nthree||four\n|five", "plain", tables=tables)
    assert all(word in text for word in ("one", "two", "three", "four", "five"))


@pytest.mark.parametrize("marker", ["> ", "- ", "1. ", "[", "![", "*a _b "])
def test_deep_nesting_drops_nothing(marker):
    chunks = split(marker * 3000 + "core\n\nafter", "telegram")
    assert chunks[-1].text.endswith("core\n\nafter")


def test_a_channel_with_room_for_it_gets_markdown_untouched():
    text = f"\n{TABLE}\r\n```\nnever closed  \n" * 500
    assert split(text, "markdown", 50_000_000, tables="off") == [Chunk(text)]


def test_plain_text_does_not_load_the_parser():
    script = """
import sys
from openclaw_store.outbound.markup import ChunkPolicy, Traits, chunk
chunk("Hello there! It is 3:15.", Traits("telegram"), ChunkPolicy())
sys.exit("markdown_it" in sys.modules or "regex" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


FORMULAS = [
    *["V = (a+1)*(b+2)*(c+3)", "(1+r)*n + (1-r)*(n-1)", "x**2 + y**2", "(a+b)**2 - (a-b)**n"],
    *["π*r*r", "2*-3*-4", "a[0]*b[1]*c[2]", "COUNT(*) and MAX(*)", "src/**/*.ts or lib/*/x"],
    "010-****-1234 or 010-****-5678",
]


@pytest.mark.parametrize("markup", MARKUPS)
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_keeps_its_stars(markup, formula):
    assert [each.text for each in split(formula, markup)] == [formula]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("telegram", "<b>So</b> (a+1)*(b+2)*c, or 2*3*4."),
        ("slack", "*So* `(a+1)*(b+2)*c`, or 2*3*4."),
        ("whatsapp", "*So* `(a+1)*(b+2)*c`, or 2*3*4."),
        ("discord", r"**So** (a+1)\*(b+2)\*c, or 2\*3\*4."),
        ("msteams", r"**So** (a+1)\*(b+2)\*c, or 2\*3\*4."),
    ],
)
def test_no_platform_can_take_a_formulas_stars_for_a_style(markup, expected):
    assert sent("**So** (a+1)*(b+2)*c, or 2*3*4.", markup) == [expected]


def test_styles_beside_brackets_and_digits_are_still_styles():
    assert sent("*(note)* **Step**1 un**tidy**ness **(a)**", "telegram") == [
        "<i>(note)</i> <b>Step</b>1 un<b>tidy</b>ness <b>(a)</b>"
    ]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("telegram", "It is <tg-spoiler>the <b>cook</b> x</tg-spoiler>."),
        ("matrix", "It is <span data-mx-spoiler>the <b>cook</b> <code>x</code></span>."),
        ("discord", "It is ||the **cook** `x`||."),
        ("slack", "It is ||the *cook* `x`||."),
        ("plain", "It is ||the cook x||."),
    ],
)
def test_a_spoiler_is_hidden_where_the_platform_can(markup, expected):
    assert sent("It is ||the **cook** `x`||.", markup) == [expected]


@pytest.mark.parametrize("markup", ["telegram", "discord"])
def test_a_spoiler_stays_hidden_across_a_cut(markup):
    parts = sent("||" + "secret " * 9 + "end||", markup, 30)
    assert len(parts) > 1
    assert all(re.fullmatch(r"(\|\||<tg-spoiler>)[\w ]+(\|\||</tg-spoiler>)", p) for p in parts)


@pytest.mark.parametrize("text", ["a || b || c", "first||' '||last", "x||y||z", "||||", "||open"])
def test_bars_that_are_operators_hide_nothing(text):
    assert split(text, "telegram") == [Chunk(text)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("See README.md and main.py, or https://example.com/setup.py", ["README.md", "main.py"]),
        ("Run ./bin/go.sh (or ~/a/.b/c.test.py).", ["./bin/go.sh", "~/a/.b/c.test.py"]),
        ("main.py를 열고 보고서.md를 보세요. 请看lib.rs", ["main.py", "보고서.md", "lib.rs"]),
        ('**Open __init__.py**, then "a.zip"', ["__init__.py", "a.zip"]),
        ("ann@mail.md, www.shop.pl, docs.rs/regex, e.com/a.py, x.md.com, example.com", []),
        ("[main.py](https://e.com/main.py)", []),
    ],
)
def test_a_file_name_is_code_so_that_it_becomes_no_link(text, names):
    for markup in ("telegram", "matrix"):
        assert re.findall("<code>(.*?)</code>", *sent(text, markup)) == names
    for markup in ("slack", "whatsapp", "msteams"):
        assert re.findall("`(.*?)`", *sent(text, markup)) == names


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("slack", "See <https://e.com/a?b=1&amp;c=2|the docs>."),
        ("telegram", 'See <a href="https://e.com/a?b=1&amp;c=2">the docs</a>.'),
        ("discord", "See [the docs](https://e.com/a?b=1&c=2)."),
        ("msteams", "See [the docs](https://e.com/a?b=1&c=2)."),
        ("plain", "See the docs (https://e.com/a?b=1&c=2)."),
    ],
)
def test_a_link_in_slacks_spelling_is_a_link_everywhere(markup, expected):
    assert sent("See <https://e.com/a?b=1&c=2|the docs>.", markup) == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Plan\n- *a*\n  - b", "**Plan**  \n• *a*  \n&nbsp;&nbsp;• b"),
        ("**a** <at>Ann</at> snake_case [x]", r"**a** &lt;at&gt;Ann&lt;/at&gt; snake_case \[x\]"),
        ("> a\n\n`` a`b `` https://e.com/_a_/b", "> a\n\n\n`` a`b `` https://e.com/_a_/b"),
        ("```py\na*b<c\n```", "```\na*b<c\n```"),
    ],
)
def test_teams_gets_the_markdown_that_it_shows(text, expected):
    assert sent(text, "msteams") == [expected]


def test_a_markup_that_nobody_declares_is_refused_by_name():
    with pytest.raises(ConfigError, match='no markup "html"'):
        split("hello", "html")
