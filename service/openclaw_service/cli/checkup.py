"""What `doctor` checks. Nothing here connects to a platform or a provider, or changes a file."""

import shlex
import stat
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from openclaw_service import home
from openclaw_service.channels import build_channels, unserved
from openclaw_service.cli.inspecting import live_status
from openclaw_service.models import endpoint_of
from openclaw_store.agent.spending import budget_warnings
from openclaw_store.config import Config, Policies, load_config
from openclaw_store.config.policy import NO_OVERRIDES
from openclaw_store.errors import GatewayError, RunError
from openclaw_store.maintenance.attachments import file_uses, is_whole
from openclaw_store.maintenance.backups import unfinished_copies
from openclaw_store.reading import Reader
from openclaw_store.reading.invariants import INVARIANTS, violations
from openclaw_store.reading.snapshot import snapshot
from openclaw_store.store.files import explained, media_folder_of, read_only
from openclaw_store.store.schema import REVISIONS, revision_of
from openclaw_store.store.watch import require_as_left, require_presence

Level = Literal["ok", "warning", "fault"]


class Finding(NamedTuple):
    level: Level
    check: str
    detail: str


def examine(config_file: Path | None, database: Path) -> Iterator[Finding]:
    yield from _guarded("config", _config(config_file))
    yield from _guarded("database", _database(database))
    yield from _guarded("gateway", _gateway(database, config_file))


def _guarded(check: str, findings: Iterator[Finding]) -> Iterator[Finding]:
    """An error ends its own group of checks, and no other."""
    try:
        yield from findings
    except (GatewayError, OSError) as error:
        yield Finding("fault", check, str(error))


def _config(file: Path | None) -> Iterator[Finding]:
    loaded = load_config(file, home.state_folder())
    config, files = loaded.config, loaded.files
    yield Finding("ok", "config", str(files[0]) if files[0].exists() else "None; defaults apply.")
    if loaded.ignored:
        yield Finding("ok", "config", f"Unused, and harmless: {', '.join(loaded.ignored)}.")
    yield from (Finding("warning", "config", warning) for warning in loaded.warnings)
    yield from _exposed("warning", [path for path in files if _holds_secret(path, config)])
    yield from _models(config)
    yield from (Finding("warning", "budget", warning) for warning in budget_warnings(config))
    yield from _guarded("channels", _channels(config))


def _holds_secret(path: Path, config: Config) -> bool:
    content = path.read_text(errors="replace") if path.is_file() else ""
    return any(secret in content for secret in config.secrets() if secret)


def _models(config: Config) -> Iterator[Finding]:
    policies = Policies(config)
    runs = (policies.run(agent, NO_OVERRIDES) for agent in policies.agent_ids)
    for ref, name in {m.ref: m.provider for run in runs for m in run.models}.items():
        provider = config.models.provider(name)
        if provider and provider.api == "demo":
            yield Finding("warning", "model", f"{ref} only echoes; `openclaw-store init` sets one.")
            continue
        try:
            endpoint_of(name, provider)
            yield Finding("ok", "model", f"{ref} has what it needs to be called.")
        except RunError as error:
            yield Finding("fault", "model", f"{ref}: {error.detail}")


def _channels(config: Config) -> Iterator[Finding]:
    channels = build_channels(config)
    names = [f"{channel.name} ({channel.account})" for channel in channels]
    yield Finding("ok", "channels", ", ".join(["local", *names]))
    yield from (Finding("warning", "channels", each) for each in unserved(config, channels))


def _database(path: Path) -> Iterator[Finding]:
    require_presence(path)
    if not path.exists():
        yield Finding("ok", "database", f"None yet; `serve` will create {path}.")
        return
    with explained(path), closing(read_only(path)) as database:
        revision = revision_of(database, path)
    if revision != REVISIONS[-1]:
        yield Finding("warning", "database", f"`serve` will upgrade {path}. Check it after that.")
        return
    with snapshot(path) as database:
        verdicts = [verdict for (verdict,) in database.execute("PRAGMA integrity_check(3)")]
        if verdicts != ["ok"]:
            damage = f"{path} is damaged ({'; '.join(verdicts)}). `restore` a backup."
            yield Finding("fault", "database", damage)
            return
        yield Finding("ok", "database", f"{path} is intact.")
        orphaned = {table for table, *_ in database.execute("PRAGMA foreign_key_check")}
        broken = [f"Rows of {table} belong to no session" for table in sorted(orphaned)]
        broken += map(str, violations(database))
        files = {use.name for use in file_uses(database)}
    yield from _guarded("files", _as_left(path))
    yield _attachments(media_folder_of(path), files)
    yield from (Finding("fault", "invariants", f"{problem}.") for problem in broken)
    if not broken:
        yield Finding("ok", "invariants", f"All {len(INVARIANTS)} hold.")
    logs = [Path(f"{path}-wal"), Path(f"{path}-shm")]
    private = [path, *logs, home.token_file(path), media_folder_of(path)]
    yield from _exposed("fault", private) or [Finding("ok", "files", "Private to their owner.")]
    if failed := Reader(path).counts()["failed_replies"]:
        detail = f"Replies that failed: {failed:,}. See `openclaw-store outbox --status failed`."
        yield Finding("warning", "outbox", detail)


def _as_left(path: Path) -> Iterator[Finding]:
    if not home.running_address(path):  # A running gateway watches its files itself.
        with snapshot(path) as database:
            require_as_left(database, path)
    for draft in unfinished_copies(path):
        yield Finding("warning", "files", f"{draft} is an unfinished copy. Delete it if it stays.")


def _attachments(folder: Path, names: set[str]) -> Finding:
    if lost := sorted(name for name in names if not is_whole(folder / name)):
        return Finding(
            "fault",
            "attachments",
            f"{len(lost):,} of {len(names):,} are missing or damaged in {folder}, such as "
            f"{lost[0]}. Copy them back from a backup's .media folder.",
        )
    return Finding("ok", "attachments", f"All {len(names):,} are whole.")


def _exposed(level: Level, paths: Iterable[Path]) -> list[Finding]:
    others = stat.S_IRWXG | stat.S_IRWXO
    exposed = [str(path) for path in paths if path.exists() and path.stat().st_mode & others]
    cure = shlex.join(["chmod", "go-rwx", *exposed])
    return [Finding(level, "files", f"Other users have access. Run: {cure}")] if exposed else []


def _gateway(database: Path, config_file: Path | None) -> Iterator[Finding]:
    live = live_status(database, config_file)
    if live and live["problems"]:
        yield from (Finding("fault", "gateway", problem) for problem in live["problems"])
    else:
        yield Finding("ok", "gateway", f"Running at {live['url']}." if live else "Not running.")
