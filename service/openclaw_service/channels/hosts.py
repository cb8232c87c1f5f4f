"""Decides whether an address that came in a message is the platform's own."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from yarl import URL


def is_own_address(url: str, hosts: Iterable[str], configured_root: str | None) -> bool:
    """True for HTTPS on one of `hosts`, which may hold a `*`, and for the configured server."""
    try:
        address = URL(url)
        origin = address.origin()
    except ValueError:
        return False
    if configured_root and origin == URL(configured_root).origin():
        return True
    is_https = (address.scheme, address.port) == ("https", 443)
    return is_https and any(fnmatchcase(address.raw_host or "", host) for host in hosts)
