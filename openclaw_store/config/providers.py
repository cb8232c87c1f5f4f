"""`models`: the providers and their models, and those that are built in."""

import ipaddress
from functools import cached_property
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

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
    "pydantic-ai",
    "demo",
)

_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa", ".ts.net")


def is_local_url(url: str) -> bool:
    """Whether an address is on this machine or a private network."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_SUFFIXES)


class BuiltIn(NamedTuple):
    api: str
    base_url: str | None
    key_variables: tuple[str, ...] = ()
    default_model: str | None = None
    takes_images: bool = True
    reasoning_ids: str | None = None
    """Matches the ids of the provider's reasoning models."""
    thinking_switch: bool = False
    """It takes `thinking: {type}`, on or off, in place of a `reasoning_effort`."""


def _compatible(
    base_url: str, *key_variables: str, takes_images: bool = True, switched_ids: str | None = None
) -> BuiltIn:
    """A provider of Chat Completions. `switched_ids` are its models whose thinking has a switch."""
    return BuiltIn(
        "openai-completions",
        base_url,
        key_variables,
        takes_images=takes_images,
        reasoning_ids=switched_ids,
        thinking_switch=switched_ids is not None,
    )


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
    "openrouter": _compatible("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "cerebras": _compatible("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", takes_images=False),
    "chutes": _compatible("https://llm.chutes.ai/v1", "CHUTES_API_KEY"),
    "cohere": _compatible("https://api.cohere.ai/compatibility/v1", "COHERE_API_KEY"),
    "deepinfra": _compatible("https://api.deepinfra.com/v1/openai", "DEEPINFRA_API_KEY"),
    "deepseek": _compatible(
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        takes_images=False,
        switched_ids=r"deepseek-(reasoner|v[4-9])",
    ),
    "fireworks": _compatible("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "groq": _compatible("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "huggingface": _compatible(
        "https://router.huggingface.co/v1", "HUGGINGFACE_HUB_TOKEN", "HF_TOKEN"
    ),
    "minimax": _compatible("https://api.minimax.io/v1", "MINIMAX_API_KEY", takes_images=False),
    "mistral": _compatible("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "moonshot": _compatible(
        "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", switched_ids=r"kimi-k2\.[56]"
    ),
    "nvidia": _compatible("https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"),
    "ollama-cloud": _compatible("https://ollama.com/v1", "OLLAMA_API_KEY"),
    "together": _compatible("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "venice": _compatible("https://api.venice.ai/api/v1", "VENICE_API_KEY"),
    "vercel-ai-gateway": _compatible("https://ai-gateway.vercel.sh/v1", "AI_GATEWAY_API_KEY"),
    "xai": _compatible("https://api.x.ai/v1", "XAI_API_KEY"),
    "xiaomi": _compatible("https://api.xiaomimimo.com/v1", "XIAOMI_API_KEY"),
    "zai": _compatible(
        "https://api.z.ai/api/paas/v4",
        "ZAI_API_KEY",
        "Z_AI_API_KEY",
        switched_ids=r"glm-(4\.[5-9]|[5-9])",
    ),
    "ollama": BuiltIn("ollama", "http://127.0.0.1:11434", ("OLLAMA_API_KEY",), takes_images=False),
    "demo": BuiltIn("demo", None, default_model="echo", takes_images=False),
}


class Cost(Section):
    input: Amount | None = setting(None, "Input tokens.")
    output: Amount | None = setting(None, "Output tokens, reasoning included.")
    cache_read: Amount | None = setting(None, "Tokens read from the provider's cache.")
    cache_write: Amount | None = setting(None, "Tokens written to it.")


class ModelEntry(Section):
    id: Name = required("The provider's id for the model.")
    name: str | None = setting(None, "A name for people to read.")
    api: str | None = setting(None, "Its protocol, if that is not the provider's.")
    reasoning: bool | None = setting(
        None, "It can think first. Unset: no, except for a built-in provider's known families."
    )
    input: tuple[str, ...] | None = setting(
        None, "`text`, `image`. Unset: text, and images too at a built-in hosted provider."
    )
    context_window: Positive | None = setting(
        None, "Its window, in tokens. Unset: the listed one, or 200000."
    )
    context_tokens: Positive | None = setting(None, "Use no more of the window than this.")
    max_tokens: Positive | None = setting(None, "The longest answer, in tokens.")
    cost: Cost | None = setting(None, "US dollars per million tokens. Unset: the listed prices.")


class Provider(Section):
    api: str = setting("openai-completions", f"The protocol: `{'`, `'.join(APIS[:-1])}`.")
    base_url: RootUrl | None = setting(None, "The API's address.")
    api_key: SecretStr | None = setting(None, "The key. Built-in providers read the environment.")
    headers: dict[str, SecretStr] = setting({}, "Sent with each request.")
    timeout_seconds: Positive | None = setting(None, "Lets a stream be silent for over 120 s.")
    context_window: Positive | None = setting(None, "For its models that give none.")
    context_tokens: Positive | None = setting(None, "For its models that give none.")
    max_tokens: Positive | None = setting(None, "For its models that give none.")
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
