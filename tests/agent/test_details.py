"""A tool's details are stored as bounded JSON, with secrets masked."""

import json
from datetime import date

import pytest

from openclaw_store.agent.details import stored_details
from openclaw_store.redaction import Redactor


def stored(details, *secrets):
    text = stored_details(details, Redactor(secrets))
    assert len(text.encode()) <= 8192
    return json.loads(text)


def test_the_bound_is_inclusive_and_counts_bytes():
    fits = {"k": "é" * 4092}
    assert stored(fits) == fits
    assert stored({"k": "é" * 4092 + "x"}) == {
        "persistedDetailsTruncated": True,
        "originalDetailsBytes": 8193,
        "originalDetailKeys": ["k"],
    }


def test_a_summary_keeps_the_first_keys_and_the_small_fields():
    small = {"status": "failed", "exitCode": 2, "success": False}
    summary = stored(small | {"error": "e" * 5000} | {f"k{n}": "x" * 200 for n in range(60)})
    assert summary.items() >= (small | {"error": "e" * 2000}).items()
    assert summary["originalDetailKeys"] == [*small, "error", *(f"k{n}" for n in range(36))]
    assert "finalDetailsTruncated" not in summary


def test_a_summary_that_is_itself_too_large_has_its_strings_shortened():
    summary = stored({"status": "한" * 3000, "error": "한" * 3000})
    assert summary["error"] == "한" * 200 and summary["finalDetailsTruncated"]


def test_in_the_end_only_the_flags_and_the_size_remain():
    summary = stored({f"{n}{'한' * 300}": n for n in range(40)})
    assert set(summary) == {
        "persistedDetailsTruncated",
        "originalDetailsBytes",
        "finalDetailsTruncated",
    }


@pytest.mark.parametrize(
    ("value", "kind"), [("x" * 9000, "string"), ([1] * 9000, "array")], ids=["text", "list"]
)
def test_a_large_value_that_is_no_object_is_named_by_type(value, kind):
    assert stored(value)["valueType"] == kind


def test_secrets_are_masked_by_key_by_shape_and_by_value():
    details = {
        "apiKey": "plain",
        "nested": [{"db_password": 1234, "tokens": 12}],
        "log": f"sent sk-{'a' * 30} to /hook?token=abcdefgh&x=1 as opensesame",
    }
    assert stored(details, "opensesame") == {
        "apiKey": "[redacted]",
        "nested": [{"db_password": "[redacted]", "tokens": 12}],
        "log": "sent [redacted] to /hook?token=[redacted]&x=1 as [redacted]",
    }


def test_a_secret_across_the_cut_leaves_no_part_behind():
    summary = stored({"error": f"{'x' * 1993} opensesame{'y' * 9000}"}, "opensesame")
    assert "open" not in summary["error"]


def test_values_that_json_lacks_are_still_stored():
    details = {"day": date(2027, 1, 1), "ratio": float("nan"), "raw": b"\xff"}
    assert stored(details) == {"day": "2027-01-01", "ratio": None, "raw": "_w=="}


def test_circular_details_become_a_summary():
    details = {}
    details["self"] = details
    assert stored(details)["persistedDetailsTruncated"]
