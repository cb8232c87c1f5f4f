import pytest

from openclaw_store.config import Config, Policies, parse_config
from openclaw_store.config.policy import NO_OVERRIDES
from openclaw_store.errors import ConfigError


def telegram(**settings):
    return {"channels": {"telegram": settings}}


def tokens(loaded):
    return {
        account: settings.bot_token and settings.bot_token.get_secret_value()
        for _, account, settings in loaded.config.channels.enabled_accounts()
    }


def primary(config):
    return Policies(config).run("main", NO_OVERRIDES).models[0].ref


def test_only_upper_case_names_are_filled_in_and_two_dollars_escape(load):
    loaded = load({"messages": {"responsePrefix": "${A_1} $${B} ${c} $A_1"}}, A_1="${D}")
    assert loaded.config.messages.response_prefix == "${D} ${B} ${c} $A_1"


def test_a_variable_can_supply_a_number(load):
    assert load({"gateway": {"port": "${PORT}"}}, PORT="9000").config.gateway.port == 9000


@pytest.mark.parametrize(("environ", "state"), [({}, "not set"), ({"TOKEN": ""}, "empty")])
@pytest.mark.parametrize(
    "value", ["${TOKEN}", {"source": "env", "provider": "default", "id": "TOKEN"}]
)
def test_a_missing_variable_fails_the_load(load, value, environ, state):
    with pytest.raises(ConfigError, match=f"telegram.botToken: the variable TOKEN is {state}"):
        load(telegram(botToken=value), **environ)


def test_a_missing_variable_is_no_obstacle_where_nothing_uses_it(load):
    loaded = load({"talk": {"apiKey": "${A}"}} | telegram(enabled=False, botToken="${B}"))
    assert loaded.config.channels.account("telegram").bot_token is None
    assert loaded.ignored == ("talk",)


def test_the_process_outranks_the_env_files_which_outrank_the_config(load, tmp_path):
    (tmp_path / "cwd/.env").write_text("A=cwd\nB=cwd\n")
    (tmp_path / "state/.env").write_text("A=state\nB=state\nC='state'\n")
    env = {"vars": dict.fromkeys("ABCD", "vars"), "E": "$${F}"}
    messages = {"responsePrefix": "${A} ${B} ${C} ${D} ${E}"}
    loaded = load({"env": env, "messages": messages}, A="process")
    assert loaded.config.messages.response_prefix == "process cwd state vars ${F}"
    assert {tmp_path / "cwd/.env", tmp_path / "state/.env"} < set(loaded.files)


def test_a_secret_may_refer_to_the_environment_and_to_nothing_else(load):
    reference = {"source": "env", "provider": "default", "id": "TOKEN"}
    assert tokens(load(telegram(botToken=reference), TOKEN="t\n")) == {"default": "t"}
    with pytest.raises(ConfigError, match='botToken: the only source of secrets is "env"'):
        load(telegram(botToken=reference | {"source": "exec"}), TOKEN="t")


def test_a_token_file_outranks_the_token_beside_it_but_not_an_accounts_own(load, tmp_path):
    (tmp_path / "token").write_text("from-file\n")
    loaded = load(telegram(botToken="x", tokenFile="token", accounts={"b": {"botToken": "own"}}))
    assert tokens(loaded) == {"default": "from-file", "b": "own"}
    assert tmp_path / "token" in loaded.files
    with pytest.raises(ConfigError, match="tokenFile: cannot read"):
        load(telegram(tokenFile="gone"))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"default": "env"}),
        ({"botToken": ""}, {"default": "env"}),
        ({"botToken": "own"}, {"default": "own"}),
        ({"accounts": {"default": {}, "b": {}}}, {"default": "env", "b": None}),
        ({"accounts": {"b": {"botToken": "own"}}}, {"default": "env", "b": "own"}),
        ({"botToken": "own", "accounts": {"b": {}}}, {"b": "own"}),
    ],
)
def test_the_environments_token_serves_only_the_default_account(load, settings, expected):
    assert tokens(load(telegram(**settings), TELEGRAM_BOT_TOKEN="env")) == expected


def test_a_token_in_the_environment_connects_no_channel_by_itself(load):
    assert tokens(load({}, TELEGRAM_BOT_TOKEN="env")) == {}


def test_a_blank_gateway_token_counts_as_unset(load):
    assert load({"gateway": {"auth": {"token": " "}}}).config.gateway.auth.token is None


@pytest.mark.parametrize(
    ("environ", "provider"),
    [
        ({"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o"}, "anthropic"),
        ({"ANTHROPIC_API_KEY": "", "OPENAI_API_KEY": "o"}, "openai"),
        ({}, "demo"),
    ],
)
def test_with_no_model_the_environments_keys_pick_one(load, environ, provider):
    assert primary(load({}, **environ).config).startswith(f"{provider}/")


def test_a_built_in_provider_takes_its_key_from_the_config_then_the_environment(load):
    written = {
        "agents": {"defaults": {"model": "google/g"}},
        "models": {"providers": {"openai": {"apiKey": "own"}}},
    }
    config = load(written, OPENAI_API_KEY="env", GEMINI_API_KEY="gemini").config
    openai, google = map(config.models.provider, ("openai", "google"))
    assert openai.api_key.get_secret_value() == "own"
    assert (openai.api, openai.base_url) == ("openai-responses", "https://api.openai.com/v1")
    assert (google.api_key.get_secret_value(), primary(config)) == ("gemini", "google/g")


def test_a_library_config_reads_no_environment(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    assert primary(Config()) == primary(parse_config({})) == "demo/echo"
    with pytest.raises(ConfigError, match="OPENAI_API_KEY is not set"):
        parse_config({"models": {"providers": {"openai": {"apiKey": "${OPENAI_API_KEY}"}}}})


def test_every_secret_is_listed_and_none_is_shown(load):
    remote = {
        "url": "https://example.org/${PATH_TOKEN}?api_key=s-query&lang=en",
        "headers": {"Authorization": "Bearer s-header", "Accept": "text/plain"},
    }
    local = {"command": "x", "env": {"DB_PASSWORD": "s-env", "MODE": "production", "N": 1}}
    written = telegram(botToken="s-bot", accounts={"b": {"webhookSecret": "s-hook"}})
    written |= {
        "gateway": {"auth": {"token": "s-gate"}},
        "mcp": {"servers": {"r": remote, "l": local}},
    }
    config = load(written, PATH_TOKEN="s-path", OPENAI_API_KEY="s-key").config
    kinds = {"query", "header", "env", "bot", "hook", "gate", "path", "key"}
    assert set(config.secrets()) == {f"s-{kind}" for kind in kinds} | {"Bearer s-header"}
    assert not any(f"s-{kind}" in repr(config) for kind in kinds - {"query", "path"})
