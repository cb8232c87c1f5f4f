"""Where a provider is, and what it is shown to let us in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from urllib.parse import urlsplit

from openclaw_store import RunError
from openclaw_store.config import APIS, BUILT_IN, Provider, is_local_url


@dataclass(frozen=True)
class Endpoint:
    provider: str
    api: str
    base_url: str
    api_key: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)

    @cached_property
    def host(self) -> str:
        return urlsplit(self.base_url).hostname or ""

    @cached_property
    def is_local(self) -> bool:
        return is_local_url(self.base_url)

    @cached_property
    def is_openai(self) -> bool:
        return self.host.endswith(("api.openai.com", ".openai.azure.com"))

    @cached_property
    def is_google(self) -> bool:
        return self.api == "google-generative-ai" or self.host.endswith(".googleapis.com")

    def url(self, path: str, *, under: tuple[str, ...] = ()) -> str:
        """The address of `path`. `under` are the folders that a base URL may or may not end in."""
        parts = urlsplit(self.base_url)
        root = parts.path.rstrip("/")
        for folder in reversed(under):
            root = root.removesuffix(f"/{folder}")
        return parts._replace(path="/".join((root, *under, path))).geturl()


def key_variables(provider_id: str) -> tuple[str, ...]:
    return BUILT_IN[provider_id].key_variables if provider_id in BUILT_IN else ()


def endpoint_of(provider_id: str, provider: Provider | None) -> Endpoint:
    """Raises `RunError`, naming the setting to change, if the provider cannot be called."""
    place = f"models.providers.{provider_id}"
    is_adapted = provider is not None and provider.api == "pydantic-ai"
    if is_adapted and not find_spec("pydantic_ai"):
        detail = f"{place} needs pydantic-ai; install openclaw-store with its `pydantic-ai` extra"
        raise RunError("model_not_found", detail, provider=provider_id)
    if provider is None or not (provider.base_url or is_adapted):
        detail = f"provider {provider_id} has no address; set {place}.baseUrl"
        raise RunError("model_not_found", detail, provider=provider_id)
    if provider.api not in APIS:
        detail = f"{place}.api is {provider.api}; use one of {', '.join(APIS[:-1])}"
        raise RunError("model_not_found", detail, provider=provider_id)
    key = provider.api_key.get_secret_value().strip() if provider.api_key else ""
    headers = {n.lower(): v.get_secret_value().strip() for n, v in provider.headers.items()}
    endpoint = Endpoint(provider_id, provider.api, provider.base_url or "", key, headers)
    if not (key or headers or is_adapted or endpoint.is_local):
        cures = " or ".join((*key_variables(provider_id), f"{place}.apiKey"))
        raise RunError("auth", f"{provider_id} has no API key; set {cures}", provider=provider_id)
    if not all(text.isascii() and text.isprintable() for text in (key, *headers.values())):
        detail = f"the apiKey or a header of {place} has a line break or a character outside ASCII"
        raise RunError("auth", detail, provider=provider_id)
    return endpoint
