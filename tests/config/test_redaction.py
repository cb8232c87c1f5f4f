import pytest

from openclaw_store.redaction import Redactor

TAIL = "aB3_" * 9


def test_a_known_secret_is_masked_as_it_is_and_inside_an_address():
    redact = Redactor(["p@ss word/1"])
    text = "p@ss word/1 ?a=p%40ss%20word%2F1&b=p%40ss+word%2F1"
    assert redact(text) == "[redacted] ?a=[redacted]&b=[redacted]"


def test_a_secret_that_holds_another_leaves_no_remainder():
    redact = Redactor(["abcdef"])
    redact.add("abcdef-ghi")
    assert redact("abcdef-ghi abcdef") == "[redacted] [redacted]"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"/bot123456789:{TAIL}/getMe", "/bot[redacted]/getMe"),
        (f"/bot123456789%3A{TAIL}/getMe", "/bot[redacted]/getMe"),
        (f"key 'sk-ant-{TAIL}'", "key '[redacted]'"),
        (f"xoxb-1-{TAIL} xapp-1-{TAIL}", "[redacted] [redacted]"),
        ("Authorization: Bearer eyJ0.e30.x-Y", "Authorization: Bearer [redacted]"),
        ("postgres://ann:p@ss:1@db:5432/x", "postgres://ann:[redacted]@db:5432/x"),
    ],
)
def test_what_looks_like_a_token_is_masked_without_being_known(text, expected):
    assert Redactor()(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "none of the task-runner-configuration-files",
        "send a Bearer header with the token",
        "https://example.org:8443/@ann at 12:30",
        "agent:main:telegram:group:-1001234567890:topic:7",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Redactor(["", "none"])(text) == text
