"""The written pages: their links lead somewhere, their configs load and their commands parse."""

import re
import shlex
from contextvars import copy_context

import pytest
from markdown_it import MarkdownIt

from openclaw_service.channels import build_channels
from openclaw_service.cli import program
from openclaw_store.config import load_config
from tests.generate_docs import ROOT

PAGES = {
    page: MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
CONFIGS = [
    pytest.param(page, token.content, id=f"{page.stem}:{token.map[0] + 1}")
    for page, tokens in PAGES.items()
    for token in tokens
    if token.info == "json5"
]
COMMANDS = [
    line
    for tokens in PAGES.values()
    for token in tokens
    if token.info == "sh"
    for line in token.content.replace("\\\n", "").splitlines()
    if line.startswith("openclaw-store ")
]


def links(page):
    """Each link or picture within the project, as written, with its file and its anchor."""
    for inline in (child for token in PAGES[page] for child in token.children or ()):
        target = inline.attrGet("href") or inline.attrGet("src")
        if target and "://" not in target:
            name, _, anchor = target.partition("#")
            yield target, (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    """As GitHub makes them."""
    tokens = PAGES[page]
    headings = [tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target}"
        for page in PAGES
        for target, file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_is_linked_to():
    reached = {file for page in PAGES for _, file, _ in links(page) if file != page}
    assert [page.name for page in PAGES if page.parent != ROOT and page not in reached] == []


@pytest.mark.parametrize(("page", "text"), CONFIGS)
def test_each_config_loads_without_a_warning(page, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "config.json5").write_text(text, encoding="utf-8")
    loaded = load_config(file, tmp_path, dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), "1:abc"))
    assert [each for each in loaded.warnings if "ignores group chats" not in each] == []
    if page.parent.name == "channels":
        assert [channel.name for channel in build_channels(loaded.config)] == [page.stem]


@pytest.mark.parametrize("line", COMMANDS)
def test_each_command_line_is_one_that_the_program_takes(line):
    _, *words = shlex.split(line.replace("$(date +%F)", "today"), comments=True)
    command = program()
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    assert copy_context().run(command.make_context, "openclaw-store", words).args == []
