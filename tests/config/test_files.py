import re

import pytest

from openclaw_store.config import Policies, load_config
from openclaw_store.config.policy import NO_OVERRIDES
from openclaw_store.errors import ConfigError
from tests.generate_docs import ROOT


def prefix(loaded):
    return loaded.config.messages.response_prefix


def test_the_default_file_may_be_absent_but_a_named_one_may_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loaded = load_config(None, tmp_path, {})
    assert (loaded.config.gateway.port, loaded.warnings) == (8789, ())
    assert loaded.files == (tmp_path / "config.json5",)
    with pytest.raises(ConfigError, match=r"cannot read .*gone\.json5: No such file"):
        load_config(tmp_path / "gone.json5", tmp_path, {})


def test_a_named_file_outranks_the_variable_which_outranks_the_default(tmp_path):
    for name in ("named", "variable", "config"):
        (tmp_path / f"{name}.json5").write_text(f"{{messages: {{responsePrefix: '{name}'}}}}")
    environ = {"OPENCLAW_STORE_CONFIG": str(tmp_path / "variable.json5")}
    assert prefix(load_config(tmp_path / "named.json5", tmp_path, environ)) == "named"
    assert prefix(load_config(None, tmp_path, environ)) == "variable"
    assert prefix(load_config(None, tmp_path, {})) == "config"


def test_a_bom_crlf_and_non_ascii_names_change_nothing(tmp_path):
    folder = tmp_path / "réglages 設定"
    folder.mkdir()
    (folder / "é.json5").write_bytes("\ufeff{responsePrefix: '[Zoë ${WHO}]'}\r\n".encode())
    (folder / ".env").write_bytes("\ufeffWHO=🦞\r\n".encode())
    text = "\ufeff{ // note\r\n messages: {$include: 'é.json5'},\r\n}\r\n"
    (folder / "config.json5").write_bytes(text.encode())
    assert prefix(load_config(None, folder, {})) == "[Zoë 🦞]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n a: 1,\n messages: {\n  queue: ", r"line 3: .*cut off"),
        ("{\n a: 1\n b: 2 }", r"line 3: .*missing comma"),
        ("{\n a: hunter2hunter2 }", r"line 2: .*quotes"),
        ("{\n a: {}},\n b: 1}", r"line 2: the config ends here"),
        ("", "the file is empty"),
        ("[]", "should be an object"),
        ("{a:" * 65 + "1" + "}" * 65, "over 64 levels"),
        ("{session: {}, // } {\n 'x': '}:',\n\"session\": {}}", "line 3: 'session' is set twice"),
        pytest.param("{a: '" + "é" * 1_100_000 + "'}", "limit of 2 MB", id="too large"),
    ],
)
def test_a_broken_file_is_refused_with_the_line_and_the_cause(load, text, message):
    with pytest.raises(ConfigError, match=message) as error:
        load(text)
    assert "hunter2" not in str(error.value)


def test_a_file_in_another_encoding_is_refused_with_the_cure(tmp_path):
    (tmp_path / "config.json5").write_text("{}", encoding="utf-16")
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        load_config(None, tmp_path, {})


def test_includes_merge_in_order_with_the_keys_beside_them_last(load, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/a.json5").write_text(
        "{queue: {cap: 1, drop: 'old', mode: 'collect'}, groupChat: {mentionPatterns: ['a']}}"
    )
    (tmp_path / "parts/b.json5").write_text(
        "{queue: {cap: 2, drop: 'new'}, groupChat: {mentionPatterns: ['b']},"
        " responsePrefix: {$include: 'c.json5'}}"
    )
    (tmp_path / "parts/c.json5").write_text("'${WHO}'")
    parts = {"$include": ["parts/a.json5", "./parts/b.json5"], "queue": {"cap": 3}}
    loaded = load({"messages": parts}, WHO="me")
    messages = loaded.config.messages
    assert (messages.queue.cap, messages.queue.drop, messages.queue.mode) == (3, "new", "collect")
    assert (messages.group_chat.mention_patterns, messages.response_prefix) == (("a", "b"), "me")
    assert [file.stem for file in loaded.files] == ["config", "a", "b", "c"]


def test_ten_levels_of_includes_load_and_eleven_do_not(load, tmp_path):
    for level in range(1, 11):
        (tmp_path / f"{level}.json5").write_text(f"{{$include: '{level + 1}.json5'}}")
    (tmp_path / "11.json5").write_text("{gateway: {port: 11}}")
    assert load({"$include": "2.json5"}).config.gateway.port == 11
    with pytest.raises(ConfigError, match="over 10 includes deep"):
        load({"$include": "1.json5"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{$include: 'config.json5'}", "cycle: config.json5 -> part.json5 -> config.json5"),
        ("{$include: 'gone.json5'}", "includes gone.json5, but there is no file"),
        (f"{{$include: '{'x' * 300}'}}", "but there is no file"),
        ("{$include: 5}", "takes a file's name"),
        ("{\n a: 1 b }", "part.json5, line 2"),
    ],
)
def test_a_bad_include_is_named(load, tmp_path, content, message):
    (tmp_path / "part.json5").write_text(content)
    with pytest.raises(ConfigError, match=message):
        load({"$include": "part.json5"})


@pytest.mark.parametrize("name", ["../outside.json5", "link.json5"])
def test_an_include_stays_under_the_configs_folder(tmp_path, name):
    folder = tmp_path / "inside"
    folder.mkdir()
    (tmp_path / "outside.json5").write_text("{}")
    (folder / "link.json5").symlink_to(tmp_path / "outside.json5")
    (folder / "config.json5").write_text(f"{{$include: '{name}'}}")
    with pytest.raises(ConfigError, match="which is outside"):
        load_config(None, folder, {})


def test_includes_that_multiply_are_refused(load, tmp_path):
    for level in range(9):
        (tmp_path / f"{level}.json5").write_text(f"{{$include: {[f'{level + 1}.json5'] * 10}}}")
    (tmp_path / "9.json5").write_text("{}")
    with pytest.raises(ConfigError, match="over 500 times"):
        load({"$include": "0.json5"})


def test_paths_start_at_the_configs_folder_or_at_home(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    servers = {"a": {"command": "./serve"}, "b": {"command": "npx", "cwd": "~/b"}}
    config = load({"agents": {"defaults": {"workspace": "w"}}, "mcp": {"servers": servers}}).config
    assert config.agents.defaults.workspace == tmp_path / "w"
    a, b = config.mcp.servers.values()
    assert (a.command, b.command, b.cwd) == (str(tmp_path / "serve"), "npx", tmp_path / "home/b")


def test_the_example_in_the_manual_loads_without_a_warning(load):
    page = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
    example = re.search(r"```json5\n(.*?)```", page, re.DOTALL)[1]
    loaded = load(example, TELEGRAM_BOT_TOKEN="1:abc")
    assert loaded.warnings == ()
    assert Policies(loaded.config).queue("telegram", NO_OVERRIDES).mode == "collect"
