import pytest

from openclaw_store.config import Policies, parse_config
from openclaw_store.inbound.mentions import Mentions
from openclaw_store.values.inbound import Quote, Sender
from tests.inbound.looking import OPEN, heard, latest, prompt, telegram

BEA = {"agents": {"list": [{"id": "main", "identity": {"name": "Bea", "emoji": "❤️"}}]}}


def patterns(*sources):
    return {"messages": {"groupChat": {"mentionPatterns": list(sources)}}}


def read(config, text):
    return Mentions(Policies(parse_config(config)), "main").read(text)


async def test_even_a_listed_sender_needs_a_mention_or_a_reply_to_the_bot(serve):
    ada = (await serve(telegram(groupAllowFrom=[1]))).person("1", group="-1")
    assert not await heard(ada, mentioned=False)
    assert latest(ada.harness) == "history"
    assert await heard(ada, mentioned=True)
    ours, theirs = Quote(sender=Sender(id="9")), Quote(sender=Sender(id="8"))
    assert await heard(ada, mentioned=False, bot_id="9", reply_to=ours)
    assert not await heard(ada, mentioned=False, bot_id="9", reply_to=theirs)


async def test_a_groups_own_setting_outranks_the_wildcards(serve):
    groups = {"*": {"requireMention": False}, "-1": {"requireMention": True}}
    harness = await serve(telegram(**OPEN, groups=groups))
    assert not await heard(harness.person("1", group="-1"), mentioned=False)
    assert await heard(harness.person("1", group="-2"), mentioned=False)


async def test_the_gate_is_open_only_where_no_mention_could_be_detected(serve):
    harness = await serve(telegram(**OPEN))
    ada = harness.person("1", group="-1")
    assert await heard(ada, mentioned=None)
    harness.gateway.reconfigure(telegram(**OPEN) | BEA)
    assert not await heard(ada, mentioned=None)
    assert await heard(ada, "hello Bea", mentioned=None)


@pytest.mark.parametrize("text", ["bea, hi", "hi @BEA!", "B\u200bea?", "I ❤️ it", "I ❤ it"])
def test_the_agents_name_and_emoji_call_it(text):
    assert read(BEA, text)[0]


@pytest.mark.parametrize("text", ["a bear", "beach", "flybea"])
def test_the_name_counts_only_as_a_whole_word(text):
    assert read(BEA, text) == (False, text)


def test_patterns_replace_the_identity_and_an_agents_own_come_first():
    own = {"id": "main", "groupChat": {"mentionPatterns": ["own"]}}
    assert not read(BEA | patterns(), "Bea")[0]
    assert [read(BEA | patterns("robot"), text)[0] for text in ("Bea", "ROBOT")] == [False, True]
    config = {"agents": {"list": [own]}} | patterns("robot")
    assert [read(config, text)[0] for text in ("own", "robot")] == [True, False]


@pytest.mark.parametrize("bad", ["(a", "(a+)+", "(?:x|(a*)){2,}", "((a+)b?)*"])
def test_a_bad_pattern_is_skipped_with_a_warning(bad, caplog):
    assert [read(patterns(bad, "robot"), text)[0] for text in ("aaa", "robot")] == [False, True]
    assert bad in caplog.text


@pytest.mark.parametrize("good", [r"(hey\s+)?bot", r"(\+|[*])+bot", r"(?:bot)+"])
def test_harmless_repetition_is_kept(good):
    assert read(patterns(good), "hey +bot")[0]


def test_a_word_boundary_written_with_one_backslash_works():
    assert [read(patterns("\bbea\b"), text)[0] for text in ("hi bea", "beach")] == [True, False]


def test_a_search_that_would_take_for_ever_is_abandoned():
    assert read(patterns(r"^(a|aa|aaa)+\1$", "!"), "a" * 5000 + "!")[0]


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("@Bea /status", "/status"),
        ("Bea: stop", "stop"),
        ("/status @bea", "/status"),
        ("stop, Bea!", "stop"),
        ("/new who is Bea", "/new who is Bea"),
        ("Bea /new 👩‍💻 at work", "/new 👩‍💻 at work"),
        ("Bea", "Bea"),
        ("/model bea", "/model bea"),
        ("/model: bea", "/model: bea"),
        ("/model @bea", "/model"),
        ("/think high @bea", "/think high"),
        ("/activation always, Bea", "/activation always"),
    ],
)
def test_a_mention_is_taken_off_the_ends_of_a_command(text, rest):
    assert read(BEA, text) == (True, rest)


@pytest.mark.parametrize("everything", [".", ".*"])
@pytest.mark.parametrize("text", ["/status", "stop"])
def test_a_pattern_that_matches_everything_leaves_commands_whole(everything, text):
    assert read(patterns(everything), text) == (True, text)


async def test_a_command_needs_no_mention_unless_it_is_for_someone_else(serve):
    harness = await serve(telegram(groupPolicy="open", groupAllowFrom=[1]) | BEA)
    listed, guest = harness.person("1", group="-1"), harness.person("2", group="-1")
    await listed.says("/status")
    await listed.says("Bea, /status")
    await listed.says("/status", mentions_others=True)
    await guest.says("/status")
    statuses = harness.sql("SELECT status FROM v_messages ORDER BY id")
    assert statuses == ["command", "command", "history", "rejected"]
    assert len(listed.replies) == 2


@pytest.mark.parametrize("comma", ",:")
async def test_a_comma_after_the_platforms_mention_does_not_hide_a_stop(start, comma):
    harness = await start()
    ada = harness.person("ada", group="g")
    harness.model.hold()
    await ada.says("work", mentioned=True)
    await ada.says(f"@bot{comma} stop", body_for_commands=f"{comma} stop", mentioned=True)
    assert ada.replies == ["Stopped."]


async def test_a_command_that_is_not_allowed_does_not_join_a_burst(serve):
    harness = await serve(telegram(**OPEN) | {"messages": {"inbound": {"debounceMs": 1000}}})
    guest = harness.person("1", group="-1")
    await guest.says("hello", mentioned=True)
    await guest.says("/new")
    await harness.clock.advance(1000)
    assert guest.replies == ["re: hello"]


async def test_a_mention_in_any_part_of_a_burst_counts(serve):
    config = telegram(**OPEN, replyToMode="first") | {"messages": {"inbound": {"debounceMs": 3000}}}
    harness = await serve(config)
    ada = harness.person("1", group="-1")
    await ada.says("@bot look", mentioned=True, id="10")
    await ada.says("at this", id="11")
    await harness.clock.advance(3000)
    assert prompt(harness).endswith("1: @bot look\nat this")
    assert [bubble.message.reply_to for bubble in ada.bubbles] == ["11"]


@pytest.mark.parametrize(("name", "typed"), [("Zoe\u0308", "zoë"), ("Zoë", "zoe\u0308")])
async def test_a_name_matches_however_its_accents_are_encoded(start, name, typed):
    harness = await start({"agents": {"list": [{"id": "main", "identity": {"name": name}}]}})
    assert await heard(harness.person("ada", group="g"), f"hi {typed}", mentioned=False)
