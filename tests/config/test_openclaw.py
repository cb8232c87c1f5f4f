"""An OpenClaw config, of any age, means here what it meant there, or says what differs."""

import pytest

from openclaw_store.config.policy import NO_OVERRIDES
from tests.config.shorthand import config_with, policies_with, tree

ROUTE = {"agentId": "main", "match": {"channel": "slack"}}


@pytest.mark.parametrize(
    ("older", "ours"),
    [
        ({"agent.model": "a/b"}, {"agents.defaults.model.primary": "a/b"}),
        (
            {
                "agent": {"model": "a/b", "modelFallbacks": ["a/c"]},
                "agents.defaults.maxConcurrent": 2,
            },
            {
                "agents.defaults": {
                    "model": {"primary": "a/b", "fallbacks": ["a/c"]},
                    "maxConcurrent": 2,
                }
            },
        ),
        ({"agent.tools.deny": ["x"]}, {"tools.deny": ["x"]}),
        (
            {"identity.name": "Claw"},
            {"agents.list": [{"id": "main", "identity": {"name": "Claw"}}]},
        ),
        ({"telegram.streamMode": "off"}, {"channels.telegram.streaming.mode": "off"}),
        ({"channels.slack.streamMode": "append"}, {"channels.slack.streaming.mode": "partial"}),
        ({"channels.slack.dm.groupEnabled": False}, {"channels.slack.groupDms": False}),
        (
            {"routing": {"queue": {"byProvider": {"slack": "collect"}}, "bindings": [ROUTE]}},
            {"messages.queue.byChannel.slack": "collect", "bindings": [ROUTE]},
        ),
        (
            {"routing.groupChat": {"mentionPatterns": ["claw"], "requireMention": True}},
            {"messages.groupChat.mentionPatterns": ["claw"]},
        ),
        (
            {"routing.allowFrom": ["+15550100"], "whatsapp.name": "Shop"},
            {"channels.whatsapp": {"allowFrom": ["+15550100"], "name": "Shop"}},
        ),
        (
            {"bindings": [{"agentId": "main", "match": {"provider": "slack"}}]},
            {"bindings": [ROUTE]},
        ),
        ({"session.idleMinutes": 60}, {"session.reset.idleMinutes": 60}),
        ({"gateway.token": "t" * 32}, {"gateway.auth.token": "t" * 32}),
        ({"heartbeat.target": "owner"}, {"agents.defaults.heartbeat.target": "last"}),
        ({"tools": {"profile": "minimal", "alsoAllow": ["cron"]}}, {"tools.allow": ["schedule"]}),
        ({"tools.deny": ["group:openclaw"]}, {"tools.deny": ["message", "schedule"]}),
        ({"cron.enabled": False}, {"tools.deny": ["schedule"]}),
        ({"commands.native": False}, {"channels.defaults.commands.native": False}),
        ({"models.providers._comment": "Add yours", "_note": "x"}, {"models.providers": {}}),
        (
            {"tools.media.models": [{"provider": "groq", "capabilities": ["audio"]}]},
            {"tools.media.audio.models": [{"provider": "groq"}]},
        ),
    ],
)
def test_an_older_spelling_means_the_same(older, ours, caplog):
    assert config_with(older) == config_with(ours)
    assert "is not used" not in caplog.text


def test_the_newer_spelling_wins_and_the_older_is_named(load):
    loaded = load(tree({"agent.model": "openai/old", "agents.defaults.model": "openai/new"}))
    assert loaded.config.agents.defaults.model.primary == "openai/new"
    assert loaded.warnings == (
        "agent is not used; agents.defaults is set too and outranks it; keep one of them",
    )


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("meta", {"lastTouchedVersion": "2026.2.1"}),
        ("gateway.mode", "local"),
        ("gateway.tailscale", {"mode": "off", "resetOnExit": False}),
        ("gateway.tools", {"allow": ["exec"]}),
        ("approvals", {"exec": {"enabled": True}}),
        ("tools.elevated", {"allowFrom": {"slack": ["U1"]}}),
        ("agent.elevated", {"enabled": False}),
        ("session.scope", "per-sender"),
        ("hooks", {"enabled": False}),
        ("channels.discord.dm", {"groupEnabled": False}),
    ],
)
def test_a_key_that_changes_nothing_draws_no_warning(load, path, value):
    loaded = load(tree({path: value}))
    assert loaded.ignored == (path,)
    assert not any("is not used" in warning for warning in loaded.warnings)


@pytest.mark.parametrize(
    ("path", "value", "effect"),
    [
        ("auth", {"profiles": {"a:b": {"mode": "oauth"}}}, "each provider needs an API key"),
        ("plugins", {"allow": ["x"], "entries": {"x": {"enabled": False}}}, "no plugin runs"),
        ("tools.profile", "coding", "no shell"),
        ("session.scope", "global", "each group has its own"),
        ("agents.defaults.memorySearch", {"enabled": True}, "memory is not searched"),
        ("channels.modelByChannel", {"slack": {"C1": "a/b"}}, "use their agent's model"),
    ],
)
def test_a_key_that_would_change_behaviour_says_what_differs(load, path, value, effect):
    loaded = load(tree({path: value}))
    [warning] = loaded.warnings
    assert warning.startswith(f"{path} is not used; ") and effect in warning
    assert loaded.ignored == ()


def test_only_the_default_agent_gets_the_default_workspace(tmp_path):
    agents = [
        {"id": "shop"},
        {"id": "me", "default": True},
        {"id": "own", "workspace": tmp_path / "o"},
    ]
    policies = policies_with({"agents": {"defaults": {"workspace": tmp_path}, "list": agents}})
    folders = [policies.run(name, NO_OVERRIDES).workspace for name in ("me", "shop", "own")]
    assert folders == [tmp_path, tmp_path / "shop", tmp_path / "o"]
