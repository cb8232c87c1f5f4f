"""What goes with a reply's text: the files of `MEDIA:` lines, and choices."""

import pytest

from openclaw_store import Choice, Route, Traits
from openclaw_store.outbound.fitting import fit_choices
from openclaw_store.testing import MemoryChannel
from openclaw_store.values.reply import Reply
from tests.outbound.scenes import blocks, defaults

ADA = Route("memory", "default", "ada")
NOT_SENT = "⚠️ A file could not be attached."
THREE_BUTTONS = Traits(text_limit=30, max_choices=3, choice_label_limit=5)


@pytest.fixture
async def ask(start, tmp_path):
    """Has the model name a path, and gives the texts and the files that the chat then has."""
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    (workspace / "my plan.txt").write_text("the plan")
    (tmp_path / "diary.txt").write_text("the diary")
    (workspace / "link.txt").symlink_to(tmp_path / "diary.txt")
    (workspace / "twin.txt").hardlink_to(tmp_path / "diary.txt")
    (workspace / "up").symlink_to(tmp_path)
    owner = {"commands": {"ownerAllowFrom": ["memory:ada"]}}
    harness = await start(defaults(workspace=str(workspace)) | owner)

    async def ask(path, who="ada", group=None):
        harness.model.will(f"Here.\nMEDIA:{path.format(tmp=tmp_path)}")
        person = harness.person(who, group=group)
        await person.says("send it", mentioned=True)
        return [b.message.file.content if b.message.file else b.text for b in person.bubbles]

    return ask


@pytest.mark.parametrize("path", ["{tmp}/workspace/my plan.txt", "my plan.txt", ' "./my plan.txt"'])
async def test_an_owner_gets_a_file_of_the_workspace(ask, path):
    assert await ask(path) == ["Here.", b"the plan"]


@pytest.mark.parametrize(
    "path",
    ["{tmp}/diary.txt", "../diary.txt", "link.txt", "twin.txt", "up/diary.txt", "no.txt", "./up"],
)
async def test_nobody_gets_anything_else(ask, path):
    assert await ask(path) == ["Here.", NOT_SENT]


@pytest.mark.parametrize(("who", "group"), [("bob", None), ("ada", "club")])
async def test_no_file_goes_where_others_read(ask, who, group):
    assert await ask("my plan.txt", who, group) == ["Here.", NOT_SENT]


async def test_heartbeat_ok_silences_an_internal_turn_even_in_blocks(start):
    harness = await start(blocks())
    harness.model.will("All is well.\n\n", 2000, "Truly.\n\n", 2000, "HEARTBEAT_OK")
    await harness.gateway.prompt("anything new?", ADA)
    await harness.clock.advance(9000)
    assert harness.channel.requests == []
    assert harness.sql("SELECT status FROM v_messages") == ["silent"]


async def test_buttons_go_on_the_last_chunk_with_ids_that_name_its_row(start):
    harness = await start(channels=[MemoryChannel(traits=THREE_BUTTONS)])
    await harness.gateway.deliver("word " * 9, ADA, choices=["Red", "Blue"])
    await harness.clock.advance()
    first, last = (bubble.message for bubble in harness.channel.bubbles)
    assert first.choices == ()
    assert last.choices == (Choice("Red", f"{last.key}:0"), Choice("Blue", f"{last.key}:1"))


@pytest.mark.parametrize("labels", [["a", "b", "c", "d"], ["a", "😀😀😀"]])
async def test_choices_that_do_not_fit_become_a_numbered_list(start, labels):
    harness = await start(channels=[MemoryChannel(traits=THREE_BUTTONS)])
    await harness.gateway.deliver("Which?", ADA, choices=labels)
    await harness.clock.advance()
    [bubble] = harness.channel.bubbles
    assert bubble.text.startswith(f"Which?\n\n1. a\n2. {labels[1]}") and not bubble.buttons


def test_a_listed_label_stays_text_and_a_command_is_not_listed():
    reply = fit_choices(Reply("answer", "```\ncode", choices=(Choice("2*3*4"),)), Traits())
    assert reply.text == "```\ncode\n```\n\n1. 2\\*3\\*4"
    request = Reply("staff", "/approve 1", choices=(Choice("Approve", "approve:1"),))
    assert fit_choices(request, Traits()) == request._replace(choices=())
