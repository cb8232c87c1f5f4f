"""The questions of `init`, its check of the model, and the files that it writes."""

import re
from pathlib import Path

import pytest

from openclaw_store.config import load_config
from tests.channels.fake_telegram import TOKEN
from tests.models.server import Refusal
from tests.models.streams import completions, messages, responses

KEY = "key-that-must-not-be-shown"
DEMO = ("--provider", "demo", "--channel", "none")


def loaded(folder, path=None, environ=None):
    config, _, warnings, _ = load_config(path, folder, environ or {})
    assert warnings == ()
    return config


def key_in(config, provider):
    return config.models.provider(provider).api_key.get_secret_value()


@pytest.mark.parametrize(
    ("name", "stream", "path"),
    [
        ("anthropic", messages, "/v1/messages"),
        ("openai", responses, "/responses"),
        ("google", completions, "/v1beta/openai/chat/completions"),
        ("openrouter", completions, "/chat/completions"),
        ("ollama", completions, "/v1/chat/completions"),
        ("custom", completions, "/chat/completions"),
    ],
)
async def test_each_provider_is_called_once_and_its_key_kept_private(
    init, provider, folder, name, stream, path
):
    provider.replies.append(stream("Hello there"))
    options = ["--provider", name, "--base-url", provider.url, "--api-key", KEY, "--model", "m"]
    code, output = await init(*options, "--yes")

    assert code == 0
    assert [(asked.path, asked.body["model"]) for asked in provider.asked] == [(path, "m")]
    assert "It answered: Hello there" in output
    assert "\n  openclaw-store serve\n" in output
    config = loaded(folder)
    assert (config.agents.defaults.model.primary, key_in(config, name)) == (f"{name}/m", KEY)
    assert KEY not in output + (folder / "config.json5").read_text()
    modes = {each.name: each.stat().st_mode & 0o777 for each in (folder, *folder.iterdir())}
    assert modes == {folder.name: 0o700, "config.json5": 0o600, "secrets.json5": 0o600}


async def test_a_key_in_the_environment_is_offered(init, provider, folder, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    provider.replies.append(completions("Hi"))
    _, output = await init("--base-url", provider.url, typed=["", "", "", "2"])

    assert "Use the API key in OPENROUTER_API_KEY?" in output
    assert provider.body["model"] == "openrouter/auto"
    assert key_in(loaded(folder), "openrouter") == KEY


async def test_a_typed_key_outranks_the_one_that_was_declined(init, provider, folder, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "stale")
    provider.replies.append(completions("Hi"))
    await init("--base-url", provider.url, typed=["", "n", KEY, "", "2"])

    assert key_in(loaded(folder, environ={"OPENROUTER_API_KEY": "stale"}), "openrouter") == KEY


async def test_a_failed_check_says_why_and_keeps_the_other_answers(init, provider, folder):
    refusal = Refusal(401, {"error": {"message": "Incorrect key mistyped-key-123\x1b[2J"}})
    provider.replies += [refusal, completions("Hi")]
    first, second = ["9", "6", provider.url, "mistyped-key-123", "m"], ["", "", KEY, ""]
    code, output = await init(typed=[*first, *second, "none"])

    assert code == 0
    assert "Type a number from 1 to 7." in output
    assert re.search("That did not work: .*Incorrect key.*Check the key", output)
    assert "mistyped-key-123" not in output
    assert "\x1b" not in output
    assert key_in(loaded(folder), "custom") == KEY


async def test_a_key_does_not_follow_the_user_to_another_provider(init, provider):
    provider.replies += [Refusal(404, {"error": {"message": "No such model"}}), completions("Hi")]
    await init(typed=["6", provider.url, KEY, "m", "5", provider.url, "", "m", "2"])

    assert [KEY in str(asked.headers) for asked in provider.asked] == [True, False]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--provider", "openai"], "--api-key has no default"),
        (["--provider", "custom", "--base-url", "nowhere", "--model", "m"], "starts with https://"),
        (["--provider", "demo", "--bot-token", "hello"], "such as 123456:ABC-DEF"),
        (["--provider", "demo", "--owner", "@ada"], "numeric Telegram id"),
        ([*DEMO, "--config", "openclaw.json"], "OpenClaw's own config"),
        ([*DEMO, "--config", "."], "is a folder"),
    ],
)
async def test_a_script_gets_the_cause_and_no_files(init, tmp_path, options, complaint):
    code, output = await init(*options, "--yes")

    assert (code, list(tmp_path.iterdir())) == (1, [])
    assert complaint in output


async def test_the_end_of_input_leaves_nothing(init, tmp_path):
    code, output = await init(typed=["demo", "telegram"])

    assert (code, list(tmp_path.iterdir())) == (1, [])
    assert "/newbot" in output
    assert "Nothing was written." in output


@pytest.mark.parametrize("options", [(), ("--yes",)])
async def test_a_config_is_not_replaced_unasked(init, folder, options):
    folder.mkdir()
    (folder / "config.json5").write_text("{} // mine")
    code, output = await init(*DEMO, *options, typed=[""])

    assert code == 1
    assert "--force" in output
    assert [each.read_text() for each in folder.iterdir()] == ["{} // mine"]


async def test_each_replaced_config_is_kept_and_still_works(init, provider, folder):
    for key in ("first", "second", "third"):
        provider.replies.append(completions("Hi"))
        options = ["--provider", "custom", "--base-url", provider.url, "--model", "m"]
        await init(*options, "--api-key", f"{key}-key", "--channel", "none", typed=["y"])

    names = ["config.json5.bak", "config.json5-2.bak", "config.json5"]
    keys = [key_in(loaded(folder, folder / name), "custom") for name in names]
    assert keys == ["first-key", "second-key", "third-key"]


async def test_a_failure_to_write_leaves_what_was_there(init, telegram, folder, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    folder.mkdir()
    (folder / "config.json5").write_text("{} // mine")
    monkeypatch.setattr(Path, "replace", refuse)
    bot = ["--bot-token", TOKEN, "--api-root", telegram.root, "--owner", "11"]
    code, output = await init("--provider", "demo", *bot, "--force", "--yes")

    assert code == 1
    assert "No space left" in output
    assert [each.read_text() for each in folder.iterdir()] == ["{} // mine"]


async def test_the_next_command_names_the_files_that_were_named(init, tmp_path):
    _, output = await init(*DEMO, "--config", "my bot/bot.json5", "--db", "bot.db")

    assert f"serve '--config={tmp_path}/my bot/bot.json5' --db={tmp_path}/bot.db\n" in output


async def test_the_settings_in_comments_work_when_switched_on(init, provider, folder):
    provider.replies.append(completions("Hi"))
    await init("--provider", "ollama", "--base-url", provider.url, "--model", "m", "--yes")
    path = folder / "config.json5"
    path.write_text(re.sub(r"// (?=\w+: )", "", path.read_text()))

    config = loaded(folder)
    assert config.messages.queue.mode == "collect"
    assert config.models.provider("ollama").models[0].context_window == 32768
