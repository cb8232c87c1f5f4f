"""`models`: the providers and their models, and those that are built in."""

from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import SecretStr

from openclaw_store.config.section import (
    Amount,
    Name,
    Positive,
    RootUrl,
    Section,
    required,
    setting,
)

DEMO_MODEL = "demo/echo"

APIS = (
    "openai-completions",
    "openai-responses",
    "anthropic-messages",
    "google-generative-ai",
    "ollama",
    "demo",
)


class BuiltIn(NamedTuple):
    api: str
    base_url: str | None
    key_variables: tuple[str, ...] = ()
    default_model: str | None = None
    takes_images: bool = True
    reasoning_ids: str | None = None
    """Matches the ids of the provider's reasoning models."""


# With no model configured, the first of these whose key is set supplies its default.
BUILT_IN = {
    "anthropic": BuiltIn(
        "anthropic-messages",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        "claude-sonnet-5-6",
        reasoning_ids=r"claude-[a-z]+-\d",
    ),
    "openai": BuiltIn(
        "openai-responses",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "gpt-6.1-terra",
        reasoning_ids=r"o\d|gpt-[5-9](?!.*-chat)",
    ),
    "google": BuiltIn(
        "google-generative-ai",
        "https://generativelanguage.googleapis.com/v1beta",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        reasoning_ids=r"gemini-(2\.5|[3-9])",
    ),
    "openrouter": BuiltIn(
        "openai-completions", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)
    ),
    "ollama": BuiltIn("ollama", "http://127.0.0.1:11434", ("OLLAMA_API_KEY",), takes_images=False),
    "demo": BuiltIn("demo", None, default_model="echo", takes_images=False),
}


class Cost(Section):
    input: Amount = setting(0, "Input tokens.")
    output: Amount = setting(0, "Output tokens, reasoning included.")
    cache_read: Amount = setting(0, "Tokens read from the provider's cache.")
    cache_write: Amount = setting(0, "Tokens written to it.")


class ModelEntry(Section):
    id: Name = required("The provider's id for the model.")
    name: str | None = setting(None, "A name for people to read.")
    reasoning: bool | None = setting(
        None, "It can think first. Unset: no, except for a built-in provider's known families."
    )
    input: tuple[str, ...] | None = setting(
        None, "`text`, `image`. Unset: text, and images too at a built-in hosted provider."
    )
    context_window: Positive | None = setting(None, "Its window, in tokens. Unset: 200000.")
    context_tokens: Positive | None = setting(None, "Use no more of the window than this.")
    max_tokens: Positive | None = setting(None, "The longest answer, in tokens.")
    cost: Cost | None = setting(None, "US dollars per million tokens. Unset: no cost is shown.")


class Provider(Section):
    api: str = setting("openai-completions", f"The protocol: `{'`, `'.join(APIS[:-1])}`.")
    base_url: RootUrl | None = setting(None, "The API's address.")
    api_key: SecretStr | None = setting(None, "The key. Built-in providers read the environment.")
    headers: dict[str, SecretStr] = setting({}, "Sent with each request.")
    timeout_seconds: Positive | None = setting(None, "Lets a stream be silent for over 120 s.")
    models: tuple[ModelEntry, ...] = setting((), "Facts about its models. Others can be used too.")


class Models(Section):
    mode: Literal["merge", "replace"] = setting("merge", "`replace` drops the built-in providers.")
    providers: dict[str, Provider] = setting({}, "Providers, by the name that starts a model ref.")

    def provider(self, provider_id: str) -> Provider | None:
        return self.all_providers.get(provider_id)

    @cached_property
    def all_providers(self) -> dict[str, Provider]:
        """Those of the config, laid over the built-in ones. The demo is always there."""
        merged = {
            name: Provider.model_construct(api=built_in.api, base_url=built_in.base_url)
            for name, built_in in BUILT_IN.items()
            if self.mode == "merge" or name == "demo" or name in self.providers
        }
        for name, own in self.providers.items():
            merged[name] = merged[name].overlaid(own) if name in merged else own
        return merged
