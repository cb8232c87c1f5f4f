"""Checking the labels that a script or a model gives for a reply's buttons."""

from openclaw_store.errors import InvalidRequest
from openclaw_store.values.inbound import Choice, well_formed

MAX_CHOICES = 25
MAX_LABEL_CHARS = 200


def choices_from(labels: object) -> tuple[Choice, ...]:
    """Raises `InvalidRequest`. A label is one line."""
    if not isinstance(labels, list | tuple) or len(labels) > MAX_CHOICES:
        raise InvalidRequest(f"choices must be a list of up to {MAX_CHOICES} labels.")
    for label in labels:
        if not isinstance(label, str) or not 0 < len(label.strip()) <= MAX_LABEL_CHARS:
            raise InvalidRequest(
                f"Each of choices must be 1 to {MAX_LABEL_CHARS} characters of text."
            )
    lines = [" ".join(well_formed(label).split()) for label in labels]
    if len(set(lines)) < len(lines):
        raise InvalidRequest("Two of choices are the same, so a press could not tell them apart.")
    return tuple(map(Choice, lines))
