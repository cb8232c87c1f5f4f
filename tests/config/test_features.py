"""The keys for time, voice, approvals, handoff, budgets and notices, as the stages get them."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from openclaw_store.config.policy import NO_OVERRIDES, ApprovalPolicy, Budget, HandoffPolicy
from openclaw_store.notices import catalogue
from openclaw_store.values.inbound import Route
from tests.config.shorthand import config_with, policies_with


def run(paths, agent="main"):
    return policies_with(paths).run(agent, NO_OVERRIDES)


def offsets(zone):
    return [
        datetime(2027, month, 1, tzinfo=zone).utcoffset() / timedelta(hours=1) for month in (1, 7)
    ]


@pytest.mark.parametrize("name", ["America/New_York", "america/new york"])
def test_the_configured_zone_has_its_daylight_saving(name):
    assert offsets(run({"agents.defaults.userTimezone": name}).timezone) == [-5, -4]


@pytest.mark.parametrize("variable", ["Europe/Berlin", "CET-1CEST,M3.5.0,M10.5.0/3"])
def test_the_hosts_zone_has_its_daylight_saving(variable):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", variable)
        time.tzset()
        found = offsets(policies_with({}).timezone)
    time.tzset()
    assert found == [1, 2]


@pytest.mark.parametrize(
    ("defaults", "own", "expected"),
    [
        (None, None, [None, None]),
        ({}, None, [30, None]),
        ({"every": "0m"}, None, [None, None]),
        ({"every": 45}, None, [45, None]),
        ({"every": "1h 30m"}, {"target": "none"}, [None, 90]),
        (None, {"every": "2h"}, [None, 120]),
    ],
)
def test_the_default_agent_beats_unless_others_have_their_own_heartbeat(defaults, own, expected):
    agents = [{"id": "main"}, {"id": "ops", "heartbeat": own}]
    policies = policies_with({"agents": {"defaults": {"heartbeat": defaults}, "list": agents}})
    beats = map(policies.heartbeat, ("main", "ops"))
    assert [beat and beat.every_ms / 60_000 for beat in beats] == expected


@pytest.mark.parametrize(
    ("hours", "active"),
    [
        ({"start": "9:00", "end": "12:00"}, [0, 1, 2]),
        ({"start": "22:00", "end": "01:00", "timezone": "UTC"}, [0, 22, 23]),
    ],
)
def test_active_hours_are_the_users_and_may_cross_midnight(hours, active):
    defaults = {"userTimezone": "Asia/Seoul", "heartbeat": {"activeHours": hours}}
    beat = policies_with({"agents.defaults": defaults}).heartbeat("main")
    times = {hour: datetime(2027, 1, 5, hour, tzinfo=UTC).timestamp() for hour in range(24)}
    assert [hour for hour, at in times.items() if beat.is_active(int(at * 1000))] == active


WHISPER = {"command": "whisper"}


@pytest.mark.parametrize(
    ("model", "audio", "expected"),
    [
        ("openai/x", {}, ["openai/gpt-4o-mini-transcribe"]),
        ("openai/x", {"enabled": False}, []),
        ("anthropic/x", {}, []),
        ("anthropic/x", {"models": [WHISPER, {"provider": "a", "model": "b"}]}, ["a/b"]),
        ("openai/x", {"enabled": True, "models": [WHISPER]}, []),
    ],
)
def test_voice_goes_only_where_the_config_or_the_agent_already_does(model, audio, expected):
    policy = run({"agents.defaults.model": model, "tools.media.audio": audio})
    assert [f"{spec.provider}/{spec.id}" for spec in policy.transcription] == expected


def test_a_transcription_model_inherits_what_it_does_not_set_and_its_key_is_a_secret():
    models = [{"language": "en", "headers": {"X-Api-Key": "hunter2"}}, {}]
    paths = {"tools.media.audio": {"language": "ko", "models": models}}
    assert [spec.language for spec in run(paths).transcription] == ["en", "ko"]
    assert "hunter2" in config_with(paths).secrets()


def test_an_agent_adds_to_the_tools_that_need_approval():
    agent = {"id": "main", "tools": {"approval": {"require": ["b"]}}}
    policy = run({"tools.approval": {"require": ["a"], "exempt": ["c"]}, "agents.list": [agent]})
    assert policy.approval == ApprovalPolicy(("a", "b"), ("c",), 86_400_000)


def test_handoff_is_opt_in_and_tells_staff_through_the_default_account():
    paths = {
        "tools.handoff.notify": {"channel": "telegram", "to": -5},
        "channels.telegram.accounts.shop": {},
    }
    assert run(paths).handoff is None
    on = run(paths | {"tools.handoff.enabled": True})
    assert on.handoff == HandoffPolicy(Route("telegram", "shop", "-5"))


@pytest.mark.parametrize(
    ("per_sender", "listed", "stranger"),
    [
        ({}, None, Budget(tokens=1_000_000)),
        ({"dailyTokens": 0}, Budget(tokens=0), Budget(tokens=0)),
        ({"dailyUsd": 1}, Budget(usd=1), Budget(1, 1_000_000)),
    ],
)
def test_only_strangers_have_a_budget_by_default(per_sender, listed, stranger):
    policy = run({"agents.defaults.budget.perSender": per_sender})
    assert (policy.budget, policy.sender_budget, policy.stranger_budget) == (None, listed, stranger)


def test_the_history_limit_for_direct_chats_leaves_groups_alone():
    policies = policies_with({"channels.telegram.dmHistoryLimit": 3})
    replies = [policies.reply("telegram", "default", kind, "main") for kind in ("direct", "group")]
    assert [reply.history_turns for reply in replies] == [3, None]


def test_notices_are_reworded_name_by_name_from_the_whole_gateway_down_to_an_account():
    one, two, three, *_ = catalogue("en")
    account = {"locale": "ko", "notices": {three: False}}
    policies = policies_with(
        {
            "messages.notices": dict.fromkeys((one, two, three), "All"),
            "channels.slack": {"notices": {two: "Slack"}, "accounts": {"shop": account}},
        }
    )
    reply = policies.reply("slack", "shop", "direct", "main")
    assert (reply.locale, reply.notices) == ("ko", {one: "All", two: "Slack", three: ""})
