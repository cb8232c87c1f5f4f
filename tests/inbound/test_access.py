import logging
import re

import pytest

from openclaw_store.clock import HOUR
from openclaw_store.errors import NotFound
from openclaw_store.values.inbound import InboundMessage, Sender
from tests.inbound.looking import OPEN, heard, latest, telegram


def code_of(person):
    return re.search(r"Pairing code: (\S+)", person.replies[-1])[1]


@pytest.mark.parametrize(
    ("policy", "listed", "admitted"),
    [
        ("disabled", ["1", "*"], []),
        ("allowlist", ["1"], ["1"]),
        ("allowlist", [], []),
        ("pairing", ["1"], ["1"]),
        ("open", ["1"], ["1"]),
        ("open", ["*"], ["1", "2"]),
    ],
)
async def test_the_direct_policy_decides_who_is_heard(serve, policy, listed, admitted):
    harness = await serve(telegram(dmPolicy=policy, allowFrom=listed))
    assert [name for name in "12" if await heard(harness.person(name))] == admitted


async def test_a_refused_message_keeps_its_sender_and_reason_but_not_its_text(serve):
    harness = await serve(telegram(dmPolicy="allowlist", allowFrom=[1]))
    stranger = harness.person("2")
    await stranger.says("let me in")
    status, sender, text, reason = latest(harness, "status, sender_id, text, reason")
    assert (status, sender, text, stranger.replies) == ("rejected", "2", None, [])
    assert "channels.telegram.allowFrom" in reason


async def test_an_account_outranks_its_channel(serve):
    accounts = {"home": {}, "work": {"allowFrom": [2]}}
    config = telegram(dmPolicy="allowlist", allowFrom=[1], accounts=accounts)
    harness = await serve(config, "telegram/home", "telegram/work")
    outcomes = [await heard(harness.person(n, on=on)) for on in harness.channels for n in "12"]
    assert outcomes == [True, False, False, True]


async def test_entries_may_carry_their_channel_but_usernames_never_match(serve):
    listed = ["telegram:1", "TG:2", "discord:3", "@four", "four", "+5"]
    harness = await serve(telegram(dmPolicy="allowlist", allowFrom=listed))
    admitted = [
        name
        for name in "12345"
        if await heard(harness.person(name), sender=Sender(id=name, name="four", username="four"))
    ]
    assert admitted == ["1", "2"]


async def test_a_phone_number_matches_however_it_is_spaced(serve):
    config = {"channels": {"sms": {"dmPolicy": "allowlist", "allowFrom": ["+1 (555) 010-9999"]}}}
    ada = (await serve(config, "sms")).person("ada")
    assert await heard(ada, sender=Sender(id="u1", phone="15550109999"))
    assert not await heard(ada, sender=Sender(id="u2", phone="15550109998"))


async def test_an_edit_to_a_list_applies_to_the_next_message(serve):
    harness = await serve(telegram(dmPolicy="allowlist", allowFrom=[1]))
    assert await heard(harness.person("1"))
    harness.gateway.reconfigure(telegram(dmPolicy="allowlist", allowFrom=[2]))
    assert not await heard(harness.person("1"))


async def test_by_default_a_stranger_gets_one_pairing_code_and_no_answer(serve):
    harness = await serve({})
    stranger = harness.person("42")
    assert not await heard(stranger)
    assert not await heard(stranger)
    [reply] = stranger.replies
    code = code_of(stranger)
    assert re.fullmatch(r"[A-HJ-NP-Z2-9]{8}", code)
    assert "42" in reply and code in reply


async def test_an_approval_lasts_and_opens_only_that_accounts_direct_chat(serve):
    config = telegram(accounts={"home": {}, "work": {}}, groupAllowFrom=[1])
    harness = await serve(config, "telegram/home", "telegram/work")
    friend = harness.person("42")
    await friend.says("hello")
    await harness.gateway.controls.approve("telegram", code_of(friend))
    await harness.crash_and_restart()
    assert await heard(friend)
    assert not await heard(harness.person("42", group="-1"))
    assert not await heard(harness.person("42", on=harness.channels[1]))


async def test_an_approval_counts_only_under_the_pairing_policy(serve):
    harness = await serve({})
    friend = harness.person("42")
    await friend.says("hello")
    await harness.gateway.controls.approve("telegram", code_of(friend))
    harness.gateway.reconfigure(telegram(dmPolicy="allowlist", allowFrom=[1]))
    assert not await heard(friend)


async def test_three_requests_wait_for_an_hour_each(serve):
    harness = await serve({})
    strangers = [harness.person(name) for name in "1234"]
    for stranger in strangers:
        await stranger.says("hello")
    assert [len(stranger.replies) for stranger in strangers] == [1, 1, 1, 0]
    await harness.clock.advance(HOUR + 1)
    with pytest.raises(NotFound):
        await harness.gateway.controls.approve("telegram", code_of(strangers[0]))
    await strangers[3].says("hello")
    assert len(strangers[3].replies) == 1


async def test_pairing_as_owner_leads_to_the_main_session_and_displaces_the_sole_entry(serve):
    harness = await serve(telegram(allowFrom=[1]))
    listed, paired = harness.person("1"), harness.person("42")
    await paired.says("hello")
    await harness.gateway.controls.approve("telegram", code_of(paired), owner=True)
    assert (await paired.says("hello")).session_key == "agent:main:main"
    assert (await listed.says("hello")).session_key == "agent:main:telegram:direct:1"


@pytest.mark.parametrize(
    ("settings", "admitted"),
    [
        ({}, []),
        ({"groupPolicy": "disabled", "groupAllowFrom": ["*"]}, []),
        ({"groupPolicy": "open"}, ["1 in -1", "2 in -1", "1 in -2", "2 in -2"]),
        ({"groupPolicy": "open", "groups": {"-1": {}}}, ["1 in -1", "2 in -1"]),
        ({"groupAllowFrom": [1]}, ["1 in -1", "1 in -2"]),
        ({"allowFrom": [1]}, ["1 in -1", "1 in -2"]),
        ({"allowFrom": [1], "groupAllowFrom": [2]}, ["2 in -1", "2 in -2"]),
        ({"allowFrom": [1], "groupAllowFrom": []}, []),
        ({"groupAllowFrom": [1], "groups": {"-1": {}}}, ["1 in -1"]),
        ({"groupAllowFrom": [1], "groups": {"*": {}}}, ["1 in -1", "1 in -2"]),
        ({"groups": {"-1": {}}}, ["1 in -1", "2 in -1"]),
        ({"groups": {"*": {}}}, []),
        ({"groupAllowFrom": [], "groups": {"-1": {}}}, []),
        ({"allowFrom": [1], "groups": {"*": {}, "-1": {"enabled": False}}}, ["1 in -2"]),
        ({"groupPolicy": "open", "groups": {"-1": {"allowFrom": [2]}}}, ["2 in -1"]),
    ],
)
async def test_groups_check_the_policy_then_the_group_then_the_sender(serve, settings, admitted):
    harness = await serve(telegram(**settings))
    people = [harness.person(name, group=group) for group in ("-1", "-2") for name in "12"]
    assert [f"{p.sender.id} in {p.group}" for p in people if await heard(p)] == admitted


async def test_the_group_policy_can_come_from_the_channel_defaults(serve):
    harness = await serve({"channels": {"defaults": {"groupPolicy": "open"}, "telegram": {}}})
    assert await heard(harness.person("1", group="-1"))


async def test_discord_lists_guilds_channels_and_roles_and_slack_lists_channels(serve):
    guilds = {"7": {"roles": ["mod"], "channels": {"70": {}}}}
    config = {"channels": {"discord": {"guilds": guilds}, "slack": {"channels": {"C1": {}}}}}
    harness = await serve(config, "discord", "slack")
    moderator, slack = Sender(id="1", roles=("mod",)), harness.channels[1]
    assert await heard(harness.person("1", group="70"), guild="7", sender=moderator)
    assert not await heard(harness.person("2", group="70"), guild="7")
    assert not await heard(harness.person("1", group="71"), guild="7", sender=moderator)
    assert not await heard(harness.person("1", group="70"), guild="8", sender=moderator)
    assert await heard(harness.person("1", group="C1", on=slack), team="T1")
    assert not await heard(harness.person("1", group="C2", on=slack), team="T1")


@pytest.mark.parametrize("groups", [{}, {"*": {"requireMention": True}}])
async def test_an_empty_group_list_admits_nobody_and_says_so(serve, caplog, groups):
    caplog.set_level(logging.INFO)
    harness = await serve(telegram(groupPolicy="allowlist", groups=groups))
    assert "nobody is listed" in caplog.text
    member = harness.person("1", group="-100")
    assert not await heard(member)
    assert member.replies == []
    assert "-100" in caplog.messages[-1] and "groupAllowFrom is empty" in caplog.messages[-1]


async def test_text_over_a_megabyte_is_refused_by_name_and_the_next_message_works(serve):
    ada = (await serve(telegram(**OPEN))).person("1")
    assert not await heard(ada, "é" * 500_001)
    assert "1,000,000 bytes" in latest(ada.harness, "reason")
    [notice] = ada.replies
    assert "1,000,000 bytes" in notice
    ada.harness.model.will("noted")
    assert await heard(ada, "é" * 500_000)


async def test_groups_bots_and_strangers_are_not_told_that_a_text_is_too_long(serve):
    harness = await serve(telegram(dmPolicy="allowlist", allowFrom=[1], allowBots=True))
    text = "x" * 1_000_001
    assert not await heard(harness.person("1", group="-1"), text)
    assert not await heard(harness.person("1"), text, sender=Sender(id="1", is_bot=True))
    assert not await heard(harness.person("2"), text)
    assert harness.channel.requests == []


@pytest.mark.parametrize("switch", [{"enabled": False}, {"accounts": {"a": {"enabled": False}}}])
async def test_a_channel_that_is_switched_off_is_not_heard_nor_started_again(serve, switch):
    harness = await serve(telegram(allowFrom=[1], **switch), "telegram/a")
    assert not await heard(harness.person("1")) and not await heard(harness.person("2"))
    assert "not enabled" in latest(harness, "reason")
    assert harness.channel.requests == []
    await harness.crash_and_restart()
    assert not harness.gateway.health().channels


async def test_local_clients_are_admitted_whatever_the_lists_say(serve):
    harness = await serve({"commands": {"allowFrom": {"telegram": [1]}}})
    for text, sender in [("hello", None), ("hello", Sender(id="ada")), ("/status", None)]:
        message = InboundMessage(channel="local", conversation="c", text=text, sender=sender)
        await harness.gateway.receive(message)
        await harness.clock.advance()
    statuses = harness.sql("SELECT status FROM v_messages ORDER BY id")
    assert statuses == ["answered", "answered", "command"]


async def test_groups_listed_for_local_clients_hold_like_any_others(serve):
    groups = {"all": {}, "off": {"enabled": False}, "few": {"allowFrom": ["ben"]}}
    harness = await serve({"channels": {"local": {"groups": groups}}})
    for group in (*groups, "unlisted"):
        fields = {"conversation": group, "chat_type": "group", "sender": Sender(id="ada")}
        await harness.gateway.receive(InboundMessage(channel="local", text="hello", **fields))
        await harness.clock.advance()
    assert harness.sql("SELECT conversation FROM v_messages WHERE status != 'rejected'") == ["all"]
