"""The schema reference, from the views' own descriptions."""

from openclaw_store.store.views import VIEWS

INTRODUCTION = """\
# Schema

<!-- Generated from openclaw_store/store/views.py by `make docs`. -->

These views are the stable SQL interface; the tables under them may change between releases. Times
are ISO 8601 text in UTC, such as `2026-03-01T09:30:00.000Z`. [SQL](sql.md) has recipes.
"""


def schema_page():
    lines = [INTRODUCTION, "| View | Holds |", "|---|---|"]
    lines += [f"| [`{view.name}`](#{view.name}) | {view.about} |" for view in VIEWS]
    for view in VIEWS:
        lines += ["", f"## `{view.name}`", "", "| Column | Meaning |", "|---|---|"]
        lines += [f"| `{field.name}` | {field.about} |" for field in view.fields]
    return "\n".join(lines) + "\n"
