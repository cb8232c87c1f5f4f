"""What an import brought over, and what it left behind."""

from dataclasses import dataclass, field

from openclaw_store.text import cut

MAX_EXAMPLES = 3
_EXAMPLE_CHARACTERS = 200


@dataclass(slots=True)
class SessionReport:
    key: str
    entries: int
    sources: list[str]
    """The keys that it had in OpenClaw."""


@dataclass(slots=True)
class Skipped:
    count: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Report:
    dry_run: bool
    sessions: list[SessionReport] = field(default_factory=list)
    entries: int = 0
    pairings: int = 0
    schedules: int = 0
    already_imported: int = 0
    skipped: dict[str, Skipped] = field(default_factory=dict)
    """By reason."""
    warnings: list[str] = field(default_factory=list)
    not_carried_over: dict[str, str] = field(default_factory=dict)
    """What the installation uses, and what to do instead."""

    def skip(self, reason: str, where: str) -> None:
        skipped = self.skipped.setdefault(reason, Skipped())
        skipped.count += 1
        if len(skipped.examples) < MAX_EXAMPLES:
            skipped.examples.append(cut(where, _EXAMPLE_CHARACTERS))

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
