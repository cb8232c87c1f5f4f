"""The steps of `init`, from the first question to what to run next."""

import os
from pathlib import Path

from openclaw_service import home
from openclaw_service.cli.options import command_line, database_path, full_path, given_config
from openclaw_service.cli.output import note, say
from openclaw_service.cli.setup.interview import Interview
from openclaw_service.cli.setup.model import choose_model
from openclaw_service.cli.setup.telegram import Bot, choose_bot
from openclaw_service.cli.setup.writing import write_config
from openclaw_store import InvalidRequest
from openclaw_store.config import CONFIG_FILE, CONFIG_VARIABLE


def set_up(interview: Interview, *, force: bool) -> None:
    named = given_config.get() or os.environ.get(CONFIG_VARIABLE)
    path = full_path(Path(named or home.state_folder() / CONFIG_FILE))
    try:
        replacing = _may_replace(interview, path, force)
        model = choose_model(interview)
        bot = choose_bot(interview)
        secrets_file, copy = write_config(path, model, bot, replacing=replacing)
    except BaseException:
        note("\nNothing was written.")
        raise
    say(f"\nWrote {path}")
    if secrets_file:
        say(f"Secrets are in {secrets_file}, which only you can read.")
    if copy:
        say(f"The earlier config is now {copy}")
    _say_what_is_next(bot)


def _may_replace(interview: Interview, path: Path, force: bool) -> bool:
    if path.is_dir() or path.name == "openclaw.json":
        what = "a folder" if path.is_dir() else "OpenClaw's own config"
        raise InvalidRequest(f"{path} is {what}. Name another file with --config.")
    if not path.exists():
        return force
    if force or interview.confirm(f"{path} exists. Replace it, and keep a copy?", default=False):
        return True
    raise InvalidRequest(f"{path} exists. Add --force to replace it, or name another --config.")


def _say_what_is_next(bot: Bot | None) -> None:
    def step(text: str, *command: str) -> None:
        say(f"\n{text}\n\n  {command_line(*command)}")

    if home.running_address(database_path()):
        step("Next, stop the gateway that is running, and start it again:", "serve")
    else:
        step("Next, start the gateway and leave it running:", "serve")
    if bot and bot.owner:
        step(f"Then write to {bot.link}, or in another terminal:", "chat")
    elif bot:
        text = f"Then write to {bot.link}. It answers with a code, which makes you its owner:"
        step(text, "pairing", "approve", "telegram", "CODE", "--owner")
    else:
        step("Then talk to it, in another terminal:", "chat")
