import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openclaw_store.channel import Traits
from openclaw_store.config import Policies, parse_config
from openclaw_store.inbound.admission import Admitter
from openclaw_store.testing import MemoryChannel
from openclaw_store.values.inbound import InboundMessage, Sender
from tests.inbound.looking import OPEN, heard, memory, telegram

GROUP = {"chat_type": "group", "conversation": "G"}


def gate_for(config):
    return Admitter(Policies(parse_config(config)))


def locate(gate, *, case_sensitive=False, **fields):
    usual = {"channel": "chat", "conversation": "D", "sender": Sender(id="Ada")}
    return gate.locate(InboundMessage(**usual | fields), {}, case_sensitive=case_sensitive)


def key(config, **fields):
    return locate(gate_for(config), **fields).session_key


def binding(agent, **match):
    return {"agentId": agent, "match": {"channel": "chat", **match}}


TIERS = [
    binding("exact", peer={"kind": "group", "id": "T"}),
    binding("parent", peer={"kind": "group", "id": "G"}),
    binding("any-peer", peer={"kind": "group", "id": "*"}),
    binding("roles", guildId="7", roles=["mod", "admin"]),
    binding("guild", guildId="7"),
    binding("team", teamId="8"),
    binding("account", accountId="default"),
    binding("any-account", accountId="*"),
]


@pytest.mark.parametrize("best", range(len(TIERS)))
def test_the_most_specific_binding_wins_wherever_it_is_listed(best):
    gate = gate_for({"bindings": TIERS[best:][::-1]})
    sender = Sender(id="ada", roles=("mod",))
    located = locate(gate, **GROUP, thread="T", guild="7", team="8", sender=sender)
    assert located.agent_id == TIERS[best]["agentId"]


def test_within_a_tier_the_earliest_binding_wins():
    assert key({"bindings": [binding("z"), binding("a")]}).startswith("agent:z:")


@pytest.mark.parametrize(
    "match",
    [
        {"channel": "other"},
        {"accountId": "work"},
        {"peer": {"kind": "direct", "id": "G"}},
        {"peer": {"kind": "group", "id": "G"}, "guildId": "other"},
        {"guildId": "7", "roles": ["mod"]},
        {"teamId": "8"},
    ],
)
def test_every_field_of_a_binding_must_match(match):
    assert key({"bindings": [binding("bound", **match)]}, **GROUP, guild="7").startswith(
        "agent:main:"
    )


def test_a_binding_with_no_account_matches_only_the_default_one():
    gate = gate_for({"bindings": [binding("bound")]})
    assert [locate(gate, account=name).agent_id for name in ("default", "work")] == [
        "bound",
        "main",
    ]


def test_only_route_bindings_take_part():
    bindings = [binding("other") | {"type": "acp"}, binding("routed") | {"type": "route"}]
    assert key({"bindings": bindings}).startswith("agent:routed:")


def test_a_topic_is_bound_by_its_chat_and_number():
    gate = gate_for({"bindings": [binding("bound", peer={"kind": "group", "id": "G:topic:5"})]})
    agents = [locate(gate, **GROUP, thread=n, thread_kind="topic").agent_id for n in "56"]
    assert agents == ["bound", "main"]


async def test_a_binding_admits_nobody(serve):
    bound = binding("main", channel="telegram", peer={"kind": "direct", "id": "2"})
    harness = await serve(telegram(dmPolicy="allowlist", allowFrom=[1]) | {"bindings": [bound]})
    assert not await heard(harness.person("2"))


@pytest.mark.parametrize(
    ("agents", "chosen"),
    [
        ([], "main"),
        ([{"id": "a"}, {"id": "b"}], "a"),
        ([{"id": "a"}, {"id": "b", "default": True}], "b"),
        ([{"id": "My  Agent!_2"}], "my-agent-_2"),
        ([{"id": "x" * 70}], "x" * 64),
    ],
)
def test_the_default_agent_and_its_id(agents, chosen):
    assert key({"agents": {"list": agents}}, **GROUP) == f"agent:{chosen}:chat:group:g"


@pytest.mark.parametrize(
    ("scope", "fields", "place"),
    [
        (None, {}, "chat:direct:ada"),
        ("main", {}, "main"),
        ("per-peer", {}, "direct:ada"),
        ("per-channel-peer", {}, "chat:direct:ada"),
        ("per-account-channel-peer", {"account": "Work"}, "chat:work:direct:ada"),
        ("per-peer", {"case_sensitive": True}, "direct:Ada"),
        ("main", GROUP, "chat:group:g"),
        ("main", {"chat_type": "channel", "conversation": "!r:x.org"}, "chat:channel:!r:x.org"),
        ("main", GROUP | {"thread": "1.5"}, "chat:group:g:thread:1.5"),
        ("main", GROUP | {"thread": "5", "thread_kind": "topic"}, "chat:group:g:topic:5"),
        (None, {"channel": "local", "sender": None}, "main"),
        (None, {"channel": "local"}, "local:direct:ada"),
    ],
)
def test_session_keys(scope, fields, place):
    assert key({"session": {"dmScope": scope}}, **fields) == f"agent:main:{place}"


def test_a_bindings_scope_outranks_the_global_one():
    bound = binding("main", peer={"kind": "direct", "id": "ada"})
    config = {"session": {"dmScope": "main"}}
    config["bindings"] = [bound | {"session": {"dmScope": "per-peer"}}]
    assert key(config) == "agent:main:direct:ada"
    assert key(config, sender=Sender(id="ben")) == "agent:main:main"


def test_linked_identities_share_a_session_that_a_namesake_cannot_enter():
    links = {"Ada": ["chat:1", "other:2"]}
    config = {"session": {"dmScope": "per-peer", "identityLinks": links}}
    assert key(config, sender=Sender(id="1")) == "agent:main:direct:ada"
    assert key(config, channel="other", sender=Sender(id="2")) == "agent:main:direct:ada"
    assert key(config, sender=Sender(id="2")) == "agent:main:direct:2"
    assert key(config, sender=Sender(id="ada")) != "agent:main:direct:ada"


@pytest.mark.parametrize(
    ("config", "is_owner"),
    [
        ({"channels": {"chat": {"allowFrom": ["ada"]}}}, True),
        ({"channels": {"chat": {"allowFrom": ["ada"], "accounts": {"a": {}, "b": {}}}}}, True),
        ({"channels": {"chat": {"allowFrom": ["ada", "ben"]}}}, False),
        ({"channels": {"chat": {"allowFrom": ["ada", "*"]}}}, False),
        ({"channels": {"chat": {"allowFrom": ["*"]}}}, False),
        ({"channels": {"chat": {"allowFrom": ["ada"]}, "other": {"allowFrom": ["ada"]}}}, False),
        ({"channels": {"other": {"allowFrom": ["ada"]}}}, False),
        ({"commands": {"ownerAllowFrom": ["chat:ada"]}}, True),
        ({"commands": {"ownerAllowFrom": ["other:ada"]}}, False),
        ({"commands": {"ownerAllowFrom": ["*"]}}, False),
        (
            {"channels": {"chat": {"allowFrom": ["ada"]}}, "commands": {"ownerAllowFrom": ["ben"]}},
            False,
        ),
    ],
)
def test_only_an_owner_lands_in_the_main_session_by_default(config, is_owner):
    assert (key(config) == "agent:main:main") == is_owner


def test_a_named_local_sender_is_never_taken_for_the_owner():
    assert key({"commands": {"ownerAllowFrom": ["ada"]}}, channel="local") != "agent:main:main"
    scoped = gate_for({"session": {"dmScope": "per-channel-peer"}})
    senders = [None, Sender(id="d"), Sender(id="owner:d")]
    assert len({locate(scoped, channel="local", sender=each).session_key for each in senders}) == 3


PIECES = ["a", "_", ":", "%", "3a", "thread", "topic", "direct", ":thread:"]
IDS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)
PER_CHAT = gate_for({})


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sets(IDS, min_size=2, max_size=6))
def test_different_chats_never_share_a_key(ids):
    chats = {(chat, thread) for chat in ids for thread in (None, *ids)}
    chats |= {(f"{chat}:thread:{thread}", None) for chat, thread in chats}
    keys = {
        locate(PER_CHAT, chat_type="group", conversation=chat, thread=thread).session_key
        for chat, thread in chats
    }
    assert len(keys) == len(chats)


@pytest.mark.parametrize("scope", [None, "per-peer"])
@pytest.mark.parametrize("ids", [("a", "b"), ("a:b", "a_b"), ("AbC", "abc")])
async def test_one_persons_words_never_reach_anothers_prompt(start, scope, ids):
    channel = MemoryChannel(traits=Traits(case_sensitive_ids=True))
    harness = await start({"session": {"dmScope": scope}}, channels=[channel])
    first, second = map(harness.person, ids)
    await first.says("code 4417")
    await second.says("hello")
    assert "4417" not in memory(harness)
    assert (first.replies, second.replies) == (["re: code 4417"], ["re: hello"])


async def test_a_reply_goes_to_the_id_as_it_was_written(start):
    ada = (await start()).person("AdA:thread:1")
    await ada.says("hello")
    assert ada.replies == ["re: hello"]


@pytest.mark.parametrize("listed", [[1, 2], ["*"]])
async def test_a_main_scope_that_several_people_share_is_warned_of(serve, caplog, listed):
    config = telegram(**OPEN | {"allowFrom": listed}) | {"session": {"dmScope": "main"}}
    harness = await serve(config)
    assert "share one history" in caplog.text and "per-channel-peer" in caplog.text
    await harness.person("1").says("code 4417")
    await harness.person("2").says("hello")
    assert "4417" in memory(harness)
