import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openclaw_store.config import BUILT_IN_PLATFORMS, Policies, parse_config
from openclaw_store.config.keys import all_keys
from openclaw_store.config.policy import NO_OVERRIDES
from openclaw_store.errors import ConfigError
from tests.config.shorthand import config_with, tree


def refusal(paths):
    with pytest.raises(ConfigError) as error:
        config_with(paths)
    return str(error.value)


@pytest.mark.parametrize(
    ("path", "value", "advice"),
    [
        ("messages.inbound.debounceMS", 5, "spell it debounceMs"),
        ("messages.inbound.debounce_ms", 5, "spell it debounceMs"),
        ("channels.Telegram", {}, "spell it telegram"),
        ("channels.slack.blockstreaming", True, "spell it blockStreaming"),
        ("messages.inbound.byChannel", {"Slack": 0}, "spell the channel slack"),
        ("messages.inbound.debounceMs", -1, "should be greater than or equal to 0"),
        ("messages.inbound.debounceMs", True, "should be a number, not true or false"),
        ("messages.inbound.debounceMs", "2s", "should be a whole number, with no unit"),
        ("messages.queue.mode", "colect", "should be 'steer', 'followup', 'collect'"),
        ("messages.queue", "collect", "should be an object"),
        ("channels.telegram.allowFrom", "123", "should be a list"),
        ("channels.telegram.apiRoot", "example.org", "should be an address that starts with"),
        ("channels.telegram.defaultAccount", "b", 'should be "default"'),
        ("channels.telegram.streaming", "sometimes", "should be 'off' or 'partial'"),
        ("channels.discord.dm.policy", "anyone", "should be 'pairing'"),
        ("channels.telegram.groups.-1", None, "should be an object"),
        ("channels.telegram.allowBots", "all", "should be true, false or 'mentions'"),
        ("channels.local", {"dmPolicy": "allowlist"}, "cannot limit who writes"),
        ("agents.entries.ops.maxModelCalls", 51, "should be less than or equal to 50"),
        ("agents.defaults.model", "sonnet", '"sonnet" is not an alias'),
        ("agents", {"list": [{"id": "A b"}, {"id": "a-b"}]}, '2 agents have the id "a-b"'),
        ("session.reset", {"mode": "idle"}, 'mode "idle" needs idleMinutes'),
        ("mcp.servers.files", {}, "needs either command"),
        (
            "agents.defaults.userTimezone",
            "Seoul",
            'there is no time zone "Seoul"; use a name such as "Asia/Seoul"',
        ),
        ("agents.defaults.userTimezone", "../x", "there is no time zone"),
        ("agents.defaults.heartbeat.every", "often", "should be a length of time"),
        ("agents.defaults.heartbeat.activeHours.end", "25:00", "should be a time of day"),
        ("agent.maxModelCalls", 0, "should be greater than or equal to 1"),
        ("telegram.streamMode", "fast", "should be 'off' or 'partial'"),
        ("channels.telegram.proxy", "127.0.0.1:1080", "should be an address that starts with"),
        ("messages.notices", {"nonsense": False}, "has no notice called nonsense"),
        ("messages.locale", "fr", "should be 'en' or 'ko'"),
    ],
)
def test_a_mistake_is_named_as_it_was_written_with_its_cure(path, value, advice):
    assert f"{path}: {advice}" in refusal({path: value})


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("allowFrom", ["1"]),
        ("channels.allowFrom", ["1"]),
        ("dmScope", "per-peer"),
        ("comands", {"allowFrom": {"*": ["1"]}}),
        ("commands.text", False),
        ("tools.dney", ["*"]),
        ("approvals", {"require": ["refund"]}),
        ("tools.approval.requires", ["refund"]),
        ("tools.media.audio.scope", {"rules": [{"action": "deny"}]}),
        ("routing", {"allowFrom": ["+15550100"]}),
        ("tools.byProvider", {"openai": {"deny": ["*"]}}),
        ("agents.defaults.tools", {"deny": ["*"]}),
        ("agents.defaults.budget.dailyDollars", 5),
        ("channels.telegram.alowFrom", ["1"]),
        ("channels.telegram.enabeld", False),
        ("channels.telegram.dm", False),
        ("channels.telegram.blocklist", ["1"]),
        ("channels.telegram.direct", {"1": {"enabled": False}}),
        ("channels.telegram.actions", {"sendMessage": False}),
        ("channels.telegram.groups.-1.tools", {"deny": ["*"]}),
        ("channels.discord.guilds.1.ignoreOtherMentions", True),
        ("channels.matrix.encryption", True),
        ("mcp.servers.x.disabled", True),
    ],
)
def test_a_key_that_would_restrict_is_never_ignored(path, value):
    message = refusal({path: value})
    assert f"{path}: " in message
    assert "could lift a restriction" in message


def test_two_spellings_of_one_limit_must_agree():
    message = refusal({"channels.slack": {"dm": {"policy": "disabled"}, "dmPolicy": "open"}})
    assert "channels.slack.dm: policy differs from dmPolicy, which is set too" in message


def test_an_unknown_condition_never_widens_a_binding():
    bindings = [{"type": "acp"}, {"agentId": "a", "match": {"channel": "slack", "room": "C1"}}]
    assert "bindings[1].match.room: " in refusal({"bindings": bindings})


def test_a_binding_needs_an_agent_that_exists():
    binding = {"agentId": "wrok", "match": {"channel": "slack"}}
    message = refusal({"agents.list": [{"id": "work"}], "bindings": [binding]})
    assert 'no agent has the id "wrok"; use "work"' in message


def test_a_topic_needs_an_agent_that_exists():
    topic = {"channels.telegram.groups.-1.topics.5.agentId": "wrok"}
    assert 'no agent has the id "wrok"' in refusal({"agents.list": [{"id": "work"}]} | topic)


def test_a_room_listed_by_name_cannot_slip_under_the_wildcard():
    rooms = {"*": {}, "#private": {"enabled": False}}
    assert '"#private" is no id' in refusal({"channels.slack.channels": rooms})


def test_all_bad_values_are_reported_together_and_none_is_quoted():
    message = refusal({"channels.slack.botToken": ["hunter2"], "gateway.port": "hunter2"})
    assert message.splitlines()[1:] == [
        "  channels.slack.botToken: should be text, in quotes",
        "  gateway.port: should be a whole number, with no unit",
    ]


@pytest.mark.parametrize(
    ("path", "value", "hint"),
    [
        ("messages.inbound.debouncMs", 5, "; did you mean debounceMs?"),
        (
            "messages.historyLimit",
            5,
            "; did you mean to put it at messages.groupChat.historyLimit?",
        ),
        ("messages.cap", 5, "; did you mean to put it at messages.queue.cap?"),
        ("queue", {"cap": 5}, "; did you mean to put it at messages.queue?"),
    ],
)
def test_a_key_that_restricts_nothing_is_listed_once_with_a_hint(load, path, value, hint):
    assert load(tree({path: value})).warnings == (f"{path} is not used{hint}",)


def test_a_library_user_sees_unknown_keys_in_the_log(caplog):
    parse_config({"mesages": {}})
    assert caplog.messages == ["mesages is not used; did you mean messages?"]


QUIET = {"dmPolicy": "allowlist", "allowFrom": [1]}


@pytest.mark.parametrize(
    ("account", "scope", "warning"),
    [
        (QUIET, "main", None),
        (QUIET | {"allowFrom": [1, 2]}, None, None),
        (QUIET | {"allowFrom": [1, 2]}, "main", 'share one history; set dmScope to "per-channel'),
        (QUIET | {"allowFrom": ["*"]}, "main", "share one history"),
        (QUIET | {"dmPolicy": "pairing"}, "main", "share one history"),
        ({}, None, 'telegram ignores group chats: groupPolicy is "allowlist" by default and'),
        ({"groupPolicy": "allowlist"}, None, 'groupPolicy is "allowlist" and nobody is listed'),
        (QUIET | {"groupAllowFrom": []}, None, "nobody is listed"),
        ({"groups": {"*": {}}}, None, "nobody is listed"),
        ({"groups": {"-100": {}}}, None, None),
        ({"groupPolicy": "disabled"}, None, None),
        (QUIET | {"dmPolicy": "open"}, None, 'only if allowFrom holds "*"'),
        (QUIET | {"allowFrom": ["@ann"]}, None, '"@ann" matches nobody'),
    ],
)
def test_access_that_is_not_what_it_seems_draws_a_warning(load, account, scope, warning):
    warnings = load(tree({"channels.telegram": account, "session.dmScope": scope})).warnings
    assert [warning in each for each in warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("allow", "warns"),
    [(["read", "web_*"], True), (["crm__find"], False), (["crm*"], False), (["*"], False)],
)
def test_an_allow_list_that_hides_every_servers_tools_draws_a_warning(load, allow, warns):
    warnings = load(tree({"mcp.servers.crm.command": "crm", "tools.allow": allow})).warnings
    assert ["hides every MCP tool" in each for each in warnings] == [True] * warns


def test_only_the_service_needs_the_models_provider_to_be_declared(load):
    written = {"agents": {"defaults": {"model": "mine/m"}}}
    assert Policies(parse_config(written)).run("main", NO_OVERRIDES).models[0].ref == "mine/m"
    with pytest.raises(ConfigError, match=r'no provider "mine"; add models\.providers\.mine'):
        load(written)


def test_a_protocol_that_we_lack_matters_only_if_it_is_used(load):
    providers = {"models.providers.aws": {"api": "bedrock", "baseUrl": "https://example.org"}}
    loaded = load(tree(providers | {"agents.defaults.model": "openai/x"}))
    assert Policies(loaded.config).resolve_model("main", "aws/x") is None
    with pytest.raises(ConfigError, match=r'providers\.aws\.api: should be "openai-completions"'):
        load(tree(providers | {"agents.defaults.model.fallbacks": ["aws/x"]}))


PATHS = [path for path, _ in all_keys(BUILT_IN_PLATFORMS)]
WORDS = sorted({word for path in PATHS for word in path.split(".")} | {"dm", "entries", "type"})
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("${X}"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(PATHS), ANYTHING)
def test_any_value_anywhere_either_works_or_is_refused_in_words(path, value):
    for key in reversed(path.replace("<name>", "slack").split(".")):
        value = {key.removesuffix("[]"): [value] if key.endswith("[]") else value}
    with contextlib.suppress(ConfigError):
        policies = Policies(parse_config(value))
        assert policies.run(policies.default_agent, NO_OVERRIDES).models
        policies.heartbeat(policies.default_agent)
        assert policies.reply("slack", "default", "group", "main").chunking.limit > 0
