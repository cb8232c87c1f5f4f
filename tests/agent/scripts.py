"""What the agent's tests share: a config with two models, and ways to script and read calls."""

import io
import json

from PIL import Image

from openclaw_store.values.inbound import Attachment
from openclaw_store.values.transcript import ToolCall


def config(model=None, **defaults):
    """The model is `acme/big`, with these fields; `spare/small` can be named too."""
    providers = {
        "acme": {"baseUrl": "http://acme.invalid", "models": [{"id": "big", **(model or {})}]},
        "spare": {"baseUrl": "http://spare.invalid", "models": [{"id": "small"}]},
    }
    return {
        "models": {"providers": providers},
        "agents": {"defaults": {"model": "acme/big", **defaults}},
    }


def with_fallback():
    settings = config()
    settings["agents"]["defaults"]["model"] = {"primary": "acme/big", "fallbacks": ["spare/small"]}
    return settings


def call(name, /, id="", **arguments):
    return ToolCall(id, name, json.dumps(arguments))


def text_of(request):
    return "\n".join([request.system, *(entry.model_text for entry in request.entries)])


def results_in(request):
    return [entry.model_text for entry in request.entries if entry.role == "tool"]


def is_summarising(request):
    return request.system.startswith("Summarize")


def png(mark=b"pixels"):
    """A real picture, told from others by the bytes that follow it."""
    Image.new("RGB", (1, 1)).save(picture := io.BytesIO(), "PNG")
    return picture.getvalue() + mark


def photo(harness, mark=b"pixels"):
    """The fields of a message with one image."""
    ref = f"photo{len(harness.channel.files)}"
    harness.channel.files[ref] = png(mark)
    return {"attachments": (Attachment(ref=ref, mime="image/png", name=f"{ref}.png"),)}
