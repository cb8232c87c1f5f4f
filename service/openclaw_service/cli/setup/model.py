"""Choosing a model, and checking it with one real call."""

import asyncio
import os
from contextlib import aclosing
from typing import NamedTuple

from openclaw_service.cli.output import say
from openclaw_service.cli.setup.interview import Interview
from openclaw_service.models import Providers, key_variables
from openclaw_service.terminal import excerpt
from openclaw_store.agent.model import ModelRequest, Text
from openclaw_store.config import Config, Policies, parse_config
from openclaw_store.config.policy import NO_OVERRIDES
from openclaw_store.config.providers import BUILT_IN, DEMO_MODEL
from openclaw_store.errors import GatewayError, RunError
from openclaw_store.values.transcript import Entry

PATIENCE_SECONDS = 120
"""A local server may first have to load the model."""


class Offer(NamedTuple):
    label: str
    keys_at: str | None = None
    """Where to get a key. None for a server of one's own, which may need none."""
    suggested_model: str | None = None


OFFERS = {
    "anthropic": Offer("Anthropic", "https://console.anthropic.com/settings/keys"),
    "openai": Offer("OpenAI", "https://platform.openai.com/api-keys"),
    "google": Offer("Google Gemini", "https://aistudio.google.com/apikey", "gemini-3.5-flash"),
    "openrouter": Offer("OpenRouter", "https://openrouter.ai/keys", "openrouter/auto"),
    "ollama": Offer("Ollama"),
    "custom": Offer("Any OpenAI-compatible address"),
    "demo": Offer("None yet: a demo that repeats you"),
}
_CURES = {
    "auth": "Check the key.",
    "billing": "Check the account's balance.",
    "model_not_found": "Check the model's id and the address.",
}


class Model(NamedTuple):
    ref: str
    base_url: str | None = None
    api_key: str | None = None

    @property
    def provider(self) -> str:
        return self.ref.partition("/")[0]


def choose_model(interview: Interview) -> Model:
    return interview.until_it_works(lambda: _checked(_ask(interview)))


def _ask(interview: Interview) -> Model:
    ready = [name for name in OFFERS if any(map(os.environ.get, key_variables(name)))]
    labels = {
        name: offer.label + " (its key is in your environment)" * (name in ready)
        for name, offer in OFFERS.items()
    }
    default = ready[0] if ready else "anthropic"
    name = interview.choice("provider", "Which model should answer?", labels, default)
    if name == "demo":
        return Model(DEMO_MODEL)
    offer, built_in = OFFERS[name], BUILT_IN.get(name)
    usual_url = built_in.base_url if built_in else None
    url = None
    if not offer.keys_at or interview.knows("base-url"):
        example = "" if usual_url else ", such as http://127.0.0.1:8080/v1"
        url = interview.text("base-url", f"Its address{example}", usual_url)
    key = interview.secret(
        "api-key",
        "API key",
        key_variables(name),
        hint=f"Keys are at {offer.keys_at}"
        if offer.keys_at
        else "If it needs no key, press Enter.",
        needed=bool(offer.keys_at),
    )
    suggested = offer.suggested_model or (built_in.default_model if built_in else None)
    model_id = interview.text("model", "The model's id", suggested)
    if name != "openrouter":  # Its own ids begin with a provider's name.
        model_id = model_id.removeprefix(f"{name}/")
    return Model(f"{name}/{model_id}", url, key or None)


def _checked(model: Model) -> Model:
    if model.ref == DEMO_MODEL:
        return model
    provider = {"baseUrl": model.base_url, "apiKey": model.api_key}
    config = parse_config(
        {
            "agents": {"defaults": {"model": model.ref}},
            "models": {"providers": {model.provider: provider}},
        }
    )
    say(f"Asking {model.ref} to say hello…")
    try:
        answer = asyncio.run(asyncio.wait_for(_greeting(config), PATIENCE_SECONDS))
    except TimeoutError:
        raise GatewayError(f"{model.ref} did not answer in {PATIENCE_SECONDS} s.") from None
    except RunError as error:
        cure = _CURES.get(error.kind, "")
        raise GatewayError(f"{error.detail.rstrip('.')}. {cure}".rstrip()) from None
    if not answer.strip():
        raise GatewayError(f"{model.ref} gave an empty answer. Is it a chat model?")
    say(f"It answered: {excerpt(answer)}")
    return model


async def _greeting(config: Config) -> str:
    policies = Policies(config)
    run = policies.run(policies.default_agent, NO_OVERRIDES)
    question = Entry("user", "Say hello in a few words.")
    request = ModelRequest(run.models[0], "Be brief.", [question], thinking=run.thinking)
    providers = Providers(config)
    try:
        async with aclosing(providers.stream(request)) as events:
            return "".join([event.text async for event in events if isinstance(event, Text)])
    finally:
        await providers.close()
