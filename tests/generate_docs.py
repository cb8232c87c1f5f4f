"""Writes the docs that come from the code. Run `make docs` after a change."""

from pathlib import Path

from tests import library_reference
from tests.cli.reference import cli_page
from tests.config.reference import reference_page, schema_file
from tests.reading.reference import schema_page
from tests.session.diagram import state_machine_page

ROOT = Path(__file__).parent.parent

PAGES = {
    "docs/cli.md": cli_page,
    "docs/reference.md": library_reference.reference_page,
    "docs/schema.md": schema_page,
    "docs/state-machine.md": state_machine_page,
    "docs/config-reference.md": reference_page,
    "docs/config.schema.json": schema_file,
}

if __name__ == "__main__":
    for path, render in PAGES.items():
        (ROOT / path).write_text(render(), encoding="utf-8")
