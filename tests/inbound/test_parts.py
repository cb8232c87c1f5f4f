"""Messages that a platform delivers in parts: albums, long texts, and iMessage's links."""

import pytest

from openclaw_store.clock import MINUTE
from openclaw_store.values.inbound import Attachment
from tests.inbound.looking import OPEN, memory, prompt
from tests.media.samples import picture

URL = "https://example.org/a"


def photo(person, ref):
    person.channel.files[ref] = picture() + ref.encode()
    return Attachment(ref=ref, mime="image/png")


@pytest.fixture
def imessage(serve):
    async def imessage(coalesce=True, **inbound):
        channel = OPEN | {"coalesceSameSenderDms": coalesce}
        config = {"channels": {"imessage": channel}, "messages": {"inbound": inbound}}
        harness = await serve(config | {"commands": {"allowFrom": {"*": ["*"]}}}, "imessage")
        return harness.person("ada")

    return imessage


async def burst(person, *texts):
    for text in texts:
        await person.says(text)
    await person.harness.clock.advance(MINUTE)


@pytest.mark.parametrize("window", [0, 5000])
async def test_an_album_is_one_turn_half_a_second_after_its_last_part(start, window):
    harness = await start({"messages": {"inbound": {"debounceMs": window}}})
    ada = harness.person("ada")
    for number, caption in enumerate(["look", *[""] * 7]):
        await ada.says(caption, album="a", attachments=[photo(ada, str(number))])
        await harness.clock.advance(499)
    assert harness.model.requests == []
    await harness.clock.advance(1)
    assert len(harness.model.requests) == 1
    assert prompt(harness).count("[media attached") == 8 and "look" in prompt(harness)


async def test_a_photo_flushes_the_waiting_text_ahead_of_itself(start):
    harness = await start({"messages": {"inbound": {"debounceMs": 3000}}})
    ada, texts = harness.person("ada"), ["first", "x" * 4096, "and so on"]
    for text in texts:
        await ada.says(text)
        await harness.clock.advance(100)
    await ada.says("caption", attachments=[photo(ada, "p")])
    assert harness.model.prompts[0] == ["\n".join(texts)]
    await harness.clock.advance(1000)
    assert "caption" in prompt(harness) and "[media attached" in prompt(harness)


@pytest.mark.parametrize(
    ("inbound", "hold"),
    [
        ({}, 7000),
        ({"debounceMs": 900}, 900),
        ({"debounceMs": 9, "byChannel": {"imessage": 80}}, 80),
    ],
)
async def test_imessage_holds_a_text_for_its_link(imessage, inbound, hold):
    ada = await imessage(**inbound)
    await ada.says("Dump")
    await ada.says(URL)
    await ada.harness.clock.advance(hold - 1)
    assert ada.replies == []
    await ada.harness.clock.advance(1)
    assert ada.replies == [f"re: Dump {URL}"]


async def test_imessage_holds_commands_too(imessage):
    ada = await imessage()
    await burst(ada, "old")
    await ada.says("/new")
    assert len(ada.replies) == 1
    await burst(ada, URL)
    assert memory(ada.harness) == URL
    await burst(ada, "/whoami")
    assert "Sender id: ada" in ada.replies[-1]
    assert "debouncing" not in ada.harness.sql("SELECT status FROM v_messages")


async def test_a_directive_and_the_link_after_it_form_one_turn(imessage):
    ada = await imessage()
    await burst(ada, "/think high", URL)
    assert (ada.replies, ada.harness.model.requests[0].thinking) == ([f"re: {URL}"], "high")


async def test_imessage_groups_and_plain_imessage_do_not_wait(imessage):
    ada = await imessage(debounceMs=2000)
    group = ada.harness.person("ada", group="g")
    await group.says("hello", mentioned=True)
    assert group.replies == ["re: hello"]
    ada.harness.gateway.reconfigure({"channels": {"imessage": OPEN}})
    await ada.says("hello")
    assert ada.replies == ["re: hello"]


async def test_a_merge_trims_skips_repeats_and_is_capped(imessage):
    ada = await imessage()
    await burst(ada, " Look ", "look", URL)
    await burst(ada, "x" * 3000, "y" * 3000)
    await burst(ada, *"abcdefghijkl")
    assert ada.harness.model.prompts == [
        [f"Look {URL}"],
        [f"{'x' * 3000} {'y' * 999}…[truncated]"],
        ["a b c d e f g h i l"],
    ]


async def test_a_merge_takes_twenty_attachments_and_every_source_counts_as_seen(imessage):
    ada = await imessage()
    for part in "ab":
        await ada.says(part, id=part, attachments=[photo(ada, f"{part}{n}") for n in range(11)])
    await burst(ada)
    assert prompt(ada.harness).count("[media attached") == 20
    assert [(await ada.says(part, id=part)).duplicate for part in "ab"] == [True, True]
