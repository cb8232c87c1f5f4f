"""Where a provider is, and what it is shown to let us in."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa", ".ts.net")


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
        """Whether it is on this machine or a private network."""
        try:
            return not ipaddress.ip_address(self.host).is_global
        except ValueError:
            return "." not in self.host or self.host.endswith(_LOCAL_SUFFIXES)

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
