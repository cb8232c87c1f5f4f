"""The response prefix: filling in its template, and putting it before a reply."""

import re

from openclaw_store.config.policy import ModelSpec, RunPolicy
from openclaw_store.outbound.fences import FENCE_LINE

_VARIABLE = re.compile(r"\{([A-Za-z.]+)\}")
_RELEASE = re.compile(r"-(?:\d{8}|latest)$")


def fill_prefix(template: str, policy: RunPolicy, model: ModelSpec) -> str:
    if "{" not in template:
        return template
    values = {
        "model": _RELEASE.sub("", model.id.rpartition("/")[2]),
        "modelfull": model.ref,
        "provider": model.provider,
        "thinkinglevel": policy.thinking,
        "think": policy.thinking,
        "identity.name": policy.identity_name,
        "identityname": policy.identity_name,
    }
    return _VARIABLE.sub(lambda variable: values.get(variable[1].lower()) or variable[0], template)


def with_prefix(prefix: str, text: str) -> str:
    if not prefix or not text or text.startswith(prefix):
        return text
    # A fence or a table is one only at the start of a line.
    needs_own_line = text.startswith("|") or FENCE_LINE.match(text)
    return prefix + ("\n" if needs_own_line else " ") + text
