"""What the system prompt holds, and for whom."""

import asyncio

import pytest

from openclaw_store.clock import DAY
from openclaw_store.values.inbound import InboundMessage
from tests.agent.scripts import config, text_of

OWNED = {"commands": {"ownerAllowFrom": ["memory:ada"]}}


@pytest.fixture
def workspace(tmp_path):
    for name in ("AGENTS", "SOUL", "USER", "MEMORY"):
        (tmp_path / f"{name}.md").write_text(f"{name.lower()}-text")
    return tmp_path


def prompts(harness):
    return [request.system for request in harness.model.requests]


async def test_private_files_are_given_only_in_the_owners_direct_sessions(start, workspace):
    harness = await start(config(workspace=str(workspace)) | OWNED)
    bob = harness.person("bob")
    await harness.person("ada").says("hi")
    await harness.gateway.receive(InboundMessage(channel="local", conversation="main", text="hi"))
    await harness.clock.advance()
    await harness.person("ada", group="team").says("hi", mentioned=True)
    await bob.says("hi")
    await harness.gateway.prompt("remind Bob", bob.message("").route)
    await harness.clock.advance()
    private = [("user-text" in prompt, "memory-text" in prompt) for prompt in prompts(harness)]
    assert private == [(True, True)] * 2 + [(False, False)] * 3
    shared = "# AGENTS.md\n\nagents-text\n\n# SOUL.md\n\nsoul-text"
    assert all(prompt.startswith(shared) for prompt in prompts(harness))


async def test_the_prompt_stays_the_same_until_a_file_is_edited(start, workspace):
    harness = await start(config(workspace=str(workspace)))
    ada = harness.person("ada")
    await ada.says("one")
    await harness.clock.advance(DAY)
    await ada.says("two")
    (workspace / "SOUL.md").write_text("Be brief, always.")
    await ada.says("three")
    first, second, third = prompts(harness)
    assert first == second and third == first.replace("soul-text", "Be brief, always.")


async def test_a_configured_prompt_replaces_the_files(start, workspace):
    harness = await start(config(workspace=str(workspace), systemPrompt="Talk like a pirate."))
    await harness.person("ada").says("hi")
    [prompt] = prompts(harness)
    assert prompt.startswith("Talk like a pirate.") and "-text" not in prompt


async def test_a_thousand_sessions_do_not_each_store_the_prompt(start):
    prompt = "Talk like a pirate. " * 2500
    harness = await start(config(systemPrompt=prompt))
    people = [harness.person(f"p{number}") for number in range(1000)]
    await asyncio.gather(*(harness.gateway.receive(person.message("hi")) for person in people))
    await harness.clock.advance()
    assert harness.sql("SELECT count(*) FROM v_messages WHERE status = 'answered'") == [1000]
    assert all(each.startswith(prompt) for each in prompts(harness))
    [size] = harness.sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    assert size < 100 * len(prompt)


@pytest.mark.parametrize(("setting", "explained"), [("allow", True), ("disallow", False)])
async def test_silence_is_explained_where_it_is_allowed_and_never_in_a_direct_chat(
    start, setting, explained
):
    harness = await start(config(silentReply={"group": setting, "internal": setting}))
    await harness.person("ada").says("hi")
    await harness.person("ada", group="team").says("hi", mentioned=True)
    await harness.gateway.prompt("anything new?")
    await harness.clock.advance()
    told = ["NO_REPLY" in text_of(request) for request in harness.model.requests]
    assert told == [False, explained, explained]


async def test_an_internal_turn_keeps_the_start_of_its_sessions_requests(start):
    harness = await start()
    ada = harness.person("ada")
    await ada.says("one")
    await harness.gateway.prompt("anything new?", ada.message("").route)
    await harness.clock.advance()
    await ada.says("two")
    first, second, third = map(text_of, harness.model.requests)
    assert second.startswith(first) and third.startswith(second)
    assert "started by a program" in second
