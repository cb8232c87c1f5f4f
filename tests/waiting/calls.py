import itertools
import json

from openclaw_store import Route, ToolCall

ADA = Route("memory", "default", "ada")
_numbers = itertools.count(1)


def call(tool, **arguments):
    return ToolCall(f"c{next(_numbers)}", tool, json.dumps(arguments))


def results(harness):
    return harness.sql("SELECT content FROM v_transcript WHERE role = 'tool'")


def seen_by_model(harness):
    """All the text of the latest request."""
    return "\n".join(entry.model_text for entry in harness.model.requests[-1].entries)
