"""`doctor`."""

import typer

from openclaw_service.cli.options import JsonOption, database_path, given_config
from openclaw_service.cli.output import print_json, say

commands = typer.Typer()


@commands.command()
def doctor(
    as_json: JsonOption = False,
) -> None:
    """Check the config, credentials and database. Exits 1 on a fault.

    It calls no platform and no provider. If a gateway runs, its problems count as faults.
    """
    from openclaw_service.cli.checkup import examine

    findings = []
    for finding in examine(given_config.get(), database_path()):
        findings.append(finding)
        if not as_json:
            detail = finding.detail.replace("\n", "\n" + " " * 21)
            say(f"{finding.level:<9}{finding.check:<12}{detail}")
    if as_json:
        print_json([finding._asdict() for finding in findings])
    if any(finding.level == "fault" for finding in findings):
        raise typer.Exit(1)
