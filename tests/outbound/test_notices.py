"""What the gateway itself says: to whom, in which language, and in whose words."""

import re
from pathlib import Path
from typing import get_args

import pytest

import openclaw_store
from openclaw_store import RunError
from openclaw_store.clock import MINUTE
from openclaw_store.errors import ConfigError, FailureKind
from openclaw_store.inbound.catalogue import COMMANDS
from openclaw_store.notices import catalogue, placeholders
from tests.outbound.scenes import defaults

MUST_ANSWER = defaults(silentReply={"group": "disallow"})
ADA_OWNS = {"commands": {"ownerAllowFrom": ["memory:ada"]}}


async def fail_with(harness, kind, group=None, text="hi"):
    ada = harness.person("ada", group=group)
    detail = "RAW-DETAIL sk-abcdefghijklmnopqrstuvwx"
    harness.model.script = lambda request: [RunError(kind, detail, provider="acme")]
    await ada.says(text, mentioned=True)
    await harness.clock.advance(10 * MINUTE)
    return ada.replies


@pytest.mark.parametrize(
    ("config", "group", "notices"), [({}, None, 1), ({}, "club", 0), (MUST_ANSWER, "club", 1)]
)
async def test_a_generic_failure_is_brief_and_kept_from_groups(start, config, group, notices):
    harness = await start(config)
    notice = (
        "⚠️ Something went wrong while answering. Try again. "
        "You can send /new to start a fresh session."
    )
    assert await fail_with(harness, "other", group) == [notice] * notices
    assert harness.sql("SELECT error FROM v_runs")[0].endswith("RAW-DETAIL [redacted]")


@pytest.mark.parametrize(
    ("kind", "advice"),
    [("auth", "acme"), ("billing", "billing"), ("rate_limit", "rate limit"), ("budget", "budget")],
)
async def test_an_owner_is_told_the_cure_only_where_nobody_else_reads(start, kind, advice):
    harness = await start(ADA_OWNS)
    [direct], [shared] = await fail_with(harness, kind), await fail_with(harness, kind, "club")
    assert advice in direct and advice not in shared


@pytest.mark.parametrize("level", ["on", "full"])
async def test_only_full_verbosity_shows_an_owner_the_cause_and_never_a_key(start, level):
    [notice] = await fail_with(await start(ADA_OWNS), "other", text=f"/verbose {level} hi")
    assert ("RAW-DETAIL" in notice) == (level == "full")
    assert "sk-" not in notice


@pytest.mark.parametrize("kind", get_args(FailureKind))
async def test_a_customer_hears_of_no_provider_budget_or_command_that_is_not_theirs(start, kind):
    harness = await start(
        {"commands": {"allowFrom": {"*": ["bob"]}}} | defaults(verboseDefault="full")
    )
    [notice] = await fail_with(harness, kind)
    assert not re.search("acme|provider|model|budget|key|RAW|/", notice)


async def test_a_notice_is_reworded_switched_off_or_translated_by_channel(start):
    messages = {"locale": "ko", "notices": {"failed_auth": "Back soon.", "failed_billing": "No."}}
    channel = {"notices": {"failed_billing": False}}
    harness = await start({"messages": messages, "channels": {"memory": channel}})
    for kind in ("auth", "billing"):
        await fail_with(harness, kind)
    assert await fail_with(harness, "overloaded") == [
        "Back soon.",
        "⚠️ 지금 요청이 많습니다. 잠시 후 다시 시도해 주세요.",
    ]


def test_korean_has_every_notice_for_the_same_readers_with_the_same_placeholders():
    def shapes(locale):
        notices = catalogue(locale).items()
        return {name: (set(readers), placeholders(name, locale)) for name, readers in notices}

    assert shapes("ko") == shapes("en")


def test_every_notice_that_the_source_names_is_in_the_catalogue():
    source = "".join(p.read_text() for p in Path(openclaw_store.__file__).parent.rglob("*.py"))
    named = re.findall(r'\b(?:notice|worded)\(\s*(?:[\w.]+,\s*){1,2}["\'](\w+)["\']', source)
    assert named and {*named, *(f"about_{name}" for name in COMMANDS)} <= set(catalogue("en"))


@pytest.mark.parametrize(
    ("notices", "hint"),
    [({"faild_auth": "x"}, "did you mean failed_auth"), ({"pairing": "{cod}"}, "it has {code}")],
)
async def test_a_wrong_name_or_placeholder_is_refused_when_the_config_loads(start, notices, hint):
    harness = await start()
    with pytest.raises(ConfigError, match=hint):
        harness.reconfigure({"messages": {"notices": notices}})
