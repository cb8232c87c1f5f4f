"""The proxy through which an account reaches its platform."""

import asyncio

import aiohttp


class Proxy:
    """None, an HTTP proxy, which aiohttp speaks itself, or a SOCKS proxy, which is a connector."""

    def __init__(self, url: str | None) -> None:
        self.http_url = url
        self.errors: tuple[type[Exception], ...] = ()
        """What a failure to connect through it raises, besides aiohttp's own errors."""
        self._socks_url = None
        if url and url.lower().startswith("socks"):
            from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

            # The library knows no `socks5h`, but leaves names to a SOCKS5 proxy in any case.
            scheme, _, rest = url.partition(":")
            self.http_url, self._socks_url = None, f"{scheme.lower().removesuffix('h')}:{rest}"
            hung_up = asyncio.IncompleteReadError
            self.errors = (ProxyConnectionError, ProxyError, ProxyTimeoutError, hung_up)

    def connector(self) -> aiohttp.BaseConnector:
        """Unlimited: the gateway bounds the sends in flight, and a cap would starve a long poll."""
        if self._socks_url is None:
            return aiohttp.TCPConnector(limit=0)
        from aiohttp_socks import ProxyConnector

        return ProxyConnector.from_url(self._socks_url, limit=0)
