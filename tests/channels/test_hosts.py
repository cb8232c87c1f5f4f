"""Only a platform's own hosts, and the configured server, count as its own."""

import pytest

from openclaw_service.channels.http import is_own_address


@pytest.mark.parametrize(
    ("url", "is_own"),
    [
        ("https://files.chat.test/a", True),
        ("https://FILES.chat.test:443/a", True),
        ("http://127.0.0.1:81/a", True),
        ("http://127.0.0.1:82/a", False),
        ("http://files.chat.test/a", False),
        ("https://files.chat.test:8443/a", False),
        ("https://files.chat.test.other.test/a", False),
        ("https://files.chat.test@other.test/a", False),
        ("https://other.test/files.chat.test", False),
        ("https://otherchat.test/a", False),
        ("/a", False),
        ("https://[", False),
    ],
)
def test_an_address_is_judged_by_its_origin(url, is_own):
    assert is_own_address(url, ["*.chat.test"], "http://127.0.0.1:81/api") == is_own
