import subprocess
import sys

import pytest

from openclaw_store.config import BUILT_IN_PLATFORMS, Config
from openclaw_store.config.keys import all_keys
from tests.config.shorthand import config_with


def account(channel, settings):
    return config_with({f"channels.{channel}": settings}).channels.account(channel)


def test_every_key_has_a_description():
    assert [path for path, field in all_keys(BUILT_IN_PLATFORMS) if not field.description] == []


def test_an_account_inherits_from_its_channel_and_the_defaults():
    channels = config_with(
        {
            "channels.defaults": {"groupPolicy": "open", "botLoopProtection": {"windowSeconds": 1}},
            "channels.slack.allowFrom": ["U1"],
            "channels.slack.dmPolicy": "allowlist",
            "channels.slack.botLoopProtection.cooldownSeconds": 2,
            "channels.slack.accounts.b.allowFrom": ["U2"],
            "channels.slack.accounts.b.botLoopProtection.maxEventsPerWindow": 3,
        }
    ).channels
    own = channels.account("slack", "b")
    assert (own.group_policy, own.dm_policy, own.allow_from) == ("open", "allowlist", ("U2",))
    assert list(own.bot_loop_protection.model_dump().values()) == [True, 3, 1, 2]
    assert channels.account("slack", "other").allow_from == ("U1",)
    assert channels.account("carrier-pigeon", "x").group_policy == "open"


def test_a_channel_that_is_not_configured_admits_nobody():
    settings = Config().channels.account("telegram")
    assert (settings.dm_policy, settings.group_policy) == ("pairing", "allowlist")
    assert (settings.allow_from, settings.bot_token) == ((), None)


def test_only_enabled_accounts_of_enabled_channels_are_connected():
    channels = config_with(
        {
            "channels.telegram.accounts": {"a": {}, "b": {"enabled": False}},
            "channels.slack": {"enabled": False, "accounts": {"a": {"enabled": True}}},
            "channels.mine": {},
        }
    ).channels
    found = [(channel, account_id) for channel, account_id, _ in channels.enabled_accounts()]
    assert found == [("telegram", "a"), ("mine", "default")]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "default"),
        ({"accounts": {"b": {}, "a": {}}}, "b"),
        ({"accounts": {"b": {}, "default": {}}}, "default"),
        ({"accounts": {"b": {}, "default": {}}, "defaultAccount": "b"}, "b"),
    ],
)
def test_the_default_account_is_named_or_unnamed_or_first(settings, expected):
    assert config_with({"channels.slack": settings}).channels.default_account("slack") == expected


def test_a_group_map_lists_the_permitted_groups():
    assert account("telegram", {}).room("-1").require_mention
    listed = account("telegram", {"groups": {"-1": {"requireMention": False}}})
    assert not listed.room("-1").require_mention
    assert listed.room("-2") is None


def test_a_topic_outranks_its_group_which_outranks_the_wildcard():
    topics = {"7": {"requireMention": True, "allowFrom": [2]}, "8": {"enabled": False}}
    groups = {"*": {"requireMention": False, "allowFrom": [1]}, "-1": {"topics": topics}}
    room = account("telegram", {"groups": groups}).room
    assert (room("-1", "6").require_mention, room("-1", "6").allow_from) == (False, ("1",))
    assert (room("-1", "7").require_mention, room("-1", "7").allow_from) == (True, ("2",))
    assert [room("-1", "8").enabled, room("-2", "8").enabled] == [False, True]


def test_a_room_is_switched_off_by_what_holds_it_but_not_by_the_wildcard_beside_it():
    off = {"enabled": False, "topics": {"7": {"enabled": True}}}
    room = account("telegram", {"groups": {"*": {"enabled": False}, "-1": {}, "-2": off}}).room
    assert [room("-1").enabled, room("-2", "7").enabled, room("-3").enabled] == [True, False, False]


def test_a_guild_lists_its_channels_and_passes_on_its_limits():
    channels = {"10": {"requireMention": False}, "11": {"allow": False}}
    guilds = {"1": {"users": [5], "roles": [6], "channels": channels}, "2": {}}
    room = account("discord", {"guilds": guilds}).room
    listed = room("10", "99", "1")
    assert (listed.allow_from, listed.roles, listed.require_mention) == (("5",), ("6",), False)
    assert not room("11", None, "1").enabled
    assert room("12", None, "2").enabled
    assert [room("12", None, "1"), room("10", None, "3"), room("10")] == [None] * 3


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (
            {"agents.entries.a.model": "x/y"},
            {"agents.list": [{"id": "a", "model": {"primary": "x/y"}}]},
        ),
        ({"channels.x.blockStreaming": True}, {"channels.x.streaming.block.enabled": True}),
        (
            {"channels.x.blockStreamingCoalesce.idleMs": 1, "channels.x.streaming": False},
            {"channels.x.streaming": {"mode": "off", "block": {"coalesce": {"idleMs": 1}}}},
        ),
        ({"channels.x.chunkMode": "newline"}, {"channels.x.streaming.chunkMode": "newline"}),
        ({"channels.x.streaming": "progress"}, {"channels.x.streaming.mode": "partial"}),
        ({"channels.x.streaming": True}, {"channels.x.streaming.mode": "partial"}),
        (
            {"channels.x.accounts.a.dm": {"policy": "open", "allowFrom": ["*"], "enabled": True}},
            {"channels.x.accounts.a": {"dmPolicy": "open", "allowFrom": ["*"]}},
        ),
        (
            {"channels.x": {"dmPolicy": "open", "dm": {"enabled": False}}},
            {"channels.x.dmPolicy": "disabled"},
        ),
        ({"channels.slack.channels.C1.users": [1]}, {"channels.slack.groups.C1.allowFrom": ["1"]}),
        ({"channels.matrix.rooms.!a": {}}, {"channels.matrix.groups.!a": {}}),
        ({"messages.queue.mode": "queue"}, {"messages.queue.mode": "steer"}),
        (
            {"messages.queue.byChannel": {"x": "steer+backlog", "y": "steer_backlog"}},
            {"messages.queue.byChannel": {"x": "steer-backlog", "y": "steer-backlog"}},
        ),
        ({"messages.responseUsage": "on"}, {"messages.responseUsage": "tokens"}),
        ({"session.resetByType.dm.atHour": 1}, {"session.resetByType.direct.atHour": 1}),
        ({"tools.deny": ["bundle-mcp"]}, {"tools.deny": ["*__*"]}),
        (
            {"mcp.servers.a": {"type": "http", "url": "https://example.org"}},
            {"mcp.servers.a": {"transport": "streamable-http", "url": "https://example.org"}},
        ),
        ({"bindings": [{"type": "acp", "agentId": "a"}], "gateway.auth.mode": "token"}, {}),
    ],
)
def test_another_spelling_means_the_same(theirs, ours):
    assert config_with(theirs).model_dump() == config_with(ours).model_dump()


def test_our_spelling_outranks_the_other_and_says_so(caplog):
    settings = account(
        "local", {"blockStreaming": True, "streaming": {"block": {"enabled": False}}}
    )
    assert settings.streaming.block.enabled is False
    assert "blockStreaming is not used; streaming.block.enabled is set too" in caplog.text


def test_an_id_written_with_a_point_is_the_same_id():
    config = config_with({"channels.telegram.allowFrom": [12.0]})
    assert config.channels.account("telegram").allow_from == ("12",)


PIGEON = """
from openclaw_store import Channel, Traits
from openclaw_store.config import ChannelSettings, PlatformFacts, setting
from openclaw_store.outbound.markup import MarkerDialect

class PigeonSettings(ChannelSettings):
    loft_number: int = setting(1, "Where it lives.")

class Pigeon(Channel):
    name = "pigeon"
    traits = Traits(markup="pigeon")

    def __init__(self, account, settings):
        self.account, self.loft = account, settings.loft_number

PLATFORM = PlatformFacts("Pigeon Post", PigeonSettings, "pigeon_post:Pigeon", text_limit=12)
DIALECT = MarkerDialect()
"""


def output_of(script, folder):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_an_installed_package_ships_a_channel_with_its_keys_defaults_and_markup(tmp_path):
    (tmp_path / "pigeon_post.py").write_text(PIGEON)
    (info := tmp_path / "pigeon_post-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: pigeon-post\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[openclaw_store.channels]\npigeon = pigeon_post\n")
    script = """
from openclaw_service.channels import build_channels
from openclaw_store import ConfigError
from openclaw_store.config import Policies, parse_config
from openclaw_store.outbound.markup import chunk

config = parse_config({"channels": {"pigeon": {"accounts": {"north": {"loftNumber": 7}}}}})
[pigeon] = build_channels(config)
policy = Policies(config).reply("pigeon", "north", "direct", "main").chunking
print(pigeon.account, pigeon.loft)
print([each.formatted for each in chunk("**Home by nine sharp**", pigeon.traits, policy)])
try:
    parse_config({"channels": {"pigeon": {"loftNumber": "attic"}}})
except ConfigError as error:
    print(error)
"""
    assert output_of(script, tmp_path).splitlines() == [
        "north 7",
        "['*Home by*', '*nine sharp*']",
        "The config: channels.pigeon.loftNumber: should be a whole number, with no unit",
    ]


def test_a_config_loads_only_the_declarations_of_the_platforms_that_it_names(tmp_path):
    script = """
import sys
from openclaw_store.config import parse_config

parse_config({"channels": {"discord": {"token": "x", "colour": "red"}}, "wizard": {}})
print(*sorted(name for name in sys.modules if ".channels." in name or name == "aiohttp"))
"""
    loaded = output_of(script, tmp_path).split()
    assert {name.removesuffix(".settings").removesuffix(".dialect") for name in loaded} == {
        "openclaw_service.channels.discord"
    }
