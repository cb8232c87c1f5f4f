from operator import attrgetter

import pytest

from openclaw_store import InboundMessage
from openclaw_store.config import Policies, normalize_agent_id, parse_config
from openclaw_store.config.policy import NO_OVERRIDES, Overrides, QueuePolicy, ResetPolicy
from tests.config.shorthand import policies_with

CHANNEL = "channels.telegram"
ACCOUNT = "channels.telegram.accounts.a"
DEFAULTS = "agents.defaults"
AGENT = "agents.entries.main"

STAGES = {
    "inbound": lambda policies: policies.inbound("telegram", "a", "group", "main"),
    "reply": lambda policies: policies.reply("telegram", "a", "group", "main"),
    "queue": lambda policies: policies.queue("telegram", NO_OVERRIDES),
    "run": lambda policies: policies.run("main", NO_OVERRIDES),
}

# A stage's setting, its default, then its keys from the weakest to the strongest.
CHAINS = {
    "inbound.debounce_ms": (
        0,
        {"messages.inbound.debounceMs": 2000, "messages.inbound.byChannel.telegram": 0},
    ),
    "inbound.history_limit": (
        50,
        {
            "messages.groupChat.historyLimit": 1,
            f"{CHANNEL}.historyLimit": 2,
            f"{ACCOUNT}.historyLimit": 0,
        },
    ),
    "inbound.ack_emoji": (
        "👀",
        {
            f"{AGENT}.identity.emoji": "a",
            "messages.ackReaction": "b",
            f"{CHANNEL}.ackReaction": "c",
            f"{ACCOUNT}.ackReaction": "",
        },
    ),
    "queue.mode": (
        "steer",
        {"messages.queue.mode": "collect", "messages.queue.byChannel.telegram": "interrupt"},
    ),
    "queue.debounce_ms": (
        500,
        {"messages.queue.debounceMs": 1, "messages.queue.debounceMsByChannel.telegram": 0},
    ),
    "reply.prefix": (
        "",
        {
            "messages.responsePrefix": "a",
            f"{CHANNEL}.responsePrefix": "b",
            f"{ACCOUNT}.responsePrefix": "",
        },
    ),
    "reply.reply_to_mode": (
        "off",
        {
            f"{CHANNEL}.replyToMode": "all",
            f"{ACCOUNT}.replyToMode": "first",
            f"{CHANNEL}.replyToModeByChatType.group": "batched",
        },
    ),
    "reply.chunking.limit": (
        4000,
        {f"{CHANNEL}.textChunkLimit": 9, f"{ACCOUNT}.textChunkLimit": 8},
    ),
    "reply.typing_mode": (
        None,
        {f"{DEFAULTS}.typingMode": "never", "session.typingMode": "message"},
    ),
    "run.system_prompt": (None, {f"{DEFAULTS}.systemPrompt": "a", f"{AGENT}.systemPrompt": "b"}),
    "run.verbose": ("off", {f"{DEFAULTS}.verboseDefault": "on", f"{AGENT}.verboseDefault": "off"}),
    "run.max_model_calls": (50, {f"{DEFAULTS}.maxModelCalls": 5, f"{AGENT}.maxModelCalls": 9}),
}


@pytest.mark.parametrize("name", CHAINS)
def test_each_key_of_a_chain_outranks_those_before_it(name):
    stage, _, field = name.partition(".")
    default, chain = CHAINS[name]
    steps = [dict(list(chain.items())[:count]) for count in range(len(chain) + 1)]
    found = [attrgetter(field)(STAGES[stage](policies_with(step))) for step in steps]
    assert found == [default, *chain.values()]


def reply(paths, channel="telegram", chat_type="group"):
    return policies_with(paths).reply(channel, "a", chat_type, "main")


def test_a_channel_without_its_own_debounce_takes_the_global_one():
    by_channel = {"whatsapp": 5000, "slack": 1500, "discord": 1500}
    policies = policies_with({"messages.inbound": {"debounceMs": 2000, "byChannel": by_channel}})
    waits = [
        policies.inbound(c, "a", "direct", "main").debounce_ms for c in ("telegram", *by_channel)
    ]
    assert waits == [2000, 5000, 1500, 1500]


@pytest.mark.parametrize(("debounce", "held"), [(None, 7000), (300, 300)])
def test_imessage_holds_direct_texts_but_never_a_groups(debounce, held):
    policies = policies_with(
        {"channels.imessage.coalesceSameSenderDms": True, "messages.inbound.debounceMs": debounce}
    )
    direct, group = (
        policies.inbound("imessage", "a", kind, "main") for kind in ("direct", "group")
    )
    assert (direct.debounce_ms, direct.coalesce) == (held, True)
    assert (group.debounce_ms, group.coalesce) == (0, False)


def test_directives_outrank_the_queues_config_and_a_cap_below_one_is_ignored():
    policies = policies_with({"messages.queue": {"cap": 0, "byChannel": {"slack": "collect"}}})
    assert policies.queue("slack", NO_OVERRIDES) == QueuePolicy("collect", 500, 20, "summarize")
    own = Overrides(queue_mode="followup", queue_debounce_ms=0, queue_cap=3, queue_drop="old")
    assert policies.queue("slack", own) == QueuePolicy("followup", 0, 3, "old")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (None, ResetPolicy()),
        ({"mode": "daily"}, ResetPolicy(4)),
        ({"atHour": 0}, ResetPolicy(0)),
        ({"idleMinutes": 2}, ResetPolicy(None, 120_000)),
        ({"mode": "daily", "atHour": 6, "idleMinutes": 1}, ResetPolicy(6, 60_000)),
        ({"mode": "none", "idleMinutes": 1}, ResetPolicy()),
    ],
)
def test_a_session_is_reset_only_as_asked(written, expected):
    assert policies_with({"session.reset": written}).reset("slack", "direct", False) == expected


def test_the_reset_of_a_channel_outranks_that_of_a_chat_type():
    by_type = {"group": {"atHour": 2}, "thread": {"atHour": 3}}
    session = {
        "reset": {"atHour": 1},
        "resetByType": by_type,
        "resetByChannel": {"b": {"atHour": 4}},
    }
    reset = policies_with({"session": session}).reset
    places = [
        ("a", "direct", False),
        ("a", "channel", False),
        ("a", "group", True),
        ("b", "group", True),
    ]
    assert [reset(*place).at_hour for place in places] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("channel", "expected"),
    [
        ("telegram", (4000, None, "code", "off", True)),
        ("discord", (2000, 17, "code", "off", False)),
        ("slack", (4000, None, "code", "off", True)),
        ("whatsapp", (4000, None, "bullets", "off", False)),
        ("matrix", (4000, None, "bullets", "off", False)),
        ("msteams", (4000, None, "code", "all", False)),
        ("local", (None, None, "off", "all", False)),
    ],
)
def test_each_channel_has_its_own_defaults(channel, expected):
    fields = ("chunking.limit", "chunking.max_lines", "chunking.tables", "reply_to_mode", "preview")
    policy = reply({}, channel)
    assert attrgetter(*fields)(policy) == expected
    assert (policy.blocks, policy.reply_tags_when_off) == (None, channel != "slack")


def test_an_automatic_prefix_is_the_agents_name_if_it_has_one():
    auto = {"messages.responsePrefix": "auto"}
    assert reply(auto).prefix == ""
    assert reply(auto | {f"{AGENT}.identity.name": "Zoë"}).prefix == "[Zoë]"


def test_silence_is_for_groups_unless_a_surface_says_otherwise():
    paths = {
        f"{DEFAULTS}.silentReply.internal": "disallow",
        "surfaces.slack.silentReply.group": "disallow",
    }
    assert reply(paths).silence_allowed
    assert not reply(paths, chat_type="direct").silence_allowed
    assert not reply(paths, "slack").silence_allowed
    assert not reply(paths, "slack").internal_silence_allowed


def test_the_group_setting_for_visible_replies_leaves_direct_chats_alone():
    paths = {"messages.groupChat.visibleReplies": "message_tool"}
    assert [reply(paths, chat_type=kind).message_tool_only for kind in ("direct", "channel")] == [
        False,
        True,
    ]


BLOCKS_ON = {f"{DEFAULTS}.blockStreamingDefault": "on"}


def test_blocks_follow_the_nearest_switch_and_replace_the_preview():
    assert not reply(BLOCKS_ON).preview
    off = BLOCKS_ON | {f"{CHANNEL}.blockStreaming": False}
    assert reply(off).blocks is None
    assert reply(off | {f"{ACCOUNT}.streaming.block.enabled": True}).blocks.max_chars == 1200


def test_block_sizes_are_clamped_to_the_channels_limit():
    sizes = attrgetter("min_chars", "max_chars", "coalesce_min_chars", "coalesce_max_chars")
    assert sizes(reply(BLOCKS_ON).blocks) == (800, 1200, 800, 1200)
    assert sizes(reply(BLOCKS_ON, "discord").blocks) == (800, 1200, 1200, 1200)
    assert sizes(reply(BLOCKS_ON | {f"{CHANNEL}.textChunkLimit": 500}).blocks) == (500,) * 4


def test_an_accounts_coalescing_merges_with_its_channels_and_replaces_the_default():
    paths = {
        f"{DEFAULTS}.blockStreamingCoalesce.idleMs": 5,
        f"{CHANNEL}.blockStreamingCoalesce": {"minChars": 1, "maxChars": 2},
        f"{ACCOUNT}.streaming.block.coalesce.maxChars": 3,
    }
    coalescing = attrgetter("coalesce_min_chars", "coalesce_max_chars", "coalesce_idle_ms")
    assert coalescing(reply(BLOCKS_ON | paths).blocks) == (1, 3, 1000)
    assert coalescing(reply(BLOCKS_ON | paths, "matrix").blocks) == (800, 1200, 5)


def test_an_agents_human_delay_outranks_the_default():
    natural = BLOCKS_ON | {f"{DEFAULTS}.humanDelay.mode": "natural"}
    assert reply(natural).blocks.human_delay_ms == (800, 2500)
    custom = {f"{AGENT}.humanDelay": {"mode": "custom", "minMs": 1, "maxMs": 2}}
    assert reply(natural | custom).blocks.human_delay_ms == (1, 2)


def test_a_matching_deny_blocks_sending_wherever_it_stands():
    rules = [
        {"action": "allow", "match": {"channel": "slack"}},
        {"action": "deny", "match": {"channel": "slack", "chatType": "group"}},
        {"action": "deny", "match": {"keyPrefix": "slack:channel:C1"}},
    ]
    may_send = policies_with({"session.sendPolicy": {"default": "deny", "rules": rules}}).may_send
    assert may_send("slack", "channel", "agent:main:slack:channel:c2")
    assert not may_send("slack", "channel", "agent:main:slack:channel:c1")
    assert not may_send("slack", "group", "agent:main:slack:group:g")
    assert not may_send("discord", "direct", "agent:main:main")


@pytest.mark.parametrize(
    ("agents", "expected"),
    [
        ([], "main"),
        ([{"id": "A"}, {"id": "b"}], "a"),
        ([{"id": "a"}, {"id": "b", "default": True}], "b"),
    ],
)
def test_the_default_agent_is_flagged_or_first_or_main(agents, expected):
    assert policies_with({"agents.list": agents}).default_agent == expected


def test_an_agents_id_is_safe_in_a_session_key():
    assert normalize_agent_id("Ops: Team_1") == "ops-team_1"
    assert normalize_agent_id("x" * 70) == "x" * 64


def test_a_heartbeat_has_its_own_model_and_an_agent_caps_every_window():
    defaults = {"model": "openai/big", "contextTokens": 50_000, "heartbeat": {"model": "openai/s"}}
    policies = Policies(parse_config({"agents": {"defaults": defaults}}))
    chat = InboundMessage(channel="local", conversation="main")
    models = [policies.turn("main", NO_OVERRIDES, chat, beat).models[0] for beat in (False, True)]
    assert [(model.id, model.context_tokens) for model in models] == [
        ("big", 50_000),
        ("s", 50_000),
    ]
