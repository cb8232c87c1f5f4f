"""`init`."""

from typing import Annotated, Literal

import typer

from openclaw_service.cli.options import ConfigOption, DatabaseOption

commands = typer.Typer()


@commands.command()
def init(
    provider: Annotated[
        Literal["anthropic", "openai", "google", "openrouter", "ollama", "custom", "demo"] | None,
        typer.Option(help="Who serves the model. `custom` is any OpenAI-compatible address."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="ID", help="The provider's id for the model.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The provider's address.")
    ] = None,
    api_key: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Its key. Safer: its variable, such as OPENAI_API_KEY."),
    ] = None,
    channel: Annotated[
        Literal["telegram", "none"] | None, typer.Option(help="Where people write to the agent.")
    ] = None,
    bot_token: Annotated[
        str | None,
        typer.Option(metavar="TOKEN", help="From BotFather. Safer: TELEGRAM_BOT_TOKEN."),
    ] = None,
    api_root: Annotated[
        str | None, typer.Option(metavar="URL", help="The Bot API, if not Telegram's own.")
    ] = None,
    owner: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Your numeric Telegram id, or `later`, to skip pairing."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an existing config, keeping a copy.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Ask nothing: take the defaults, and exit 1 on a failure.")
    ] = False,
    config: ConfigOption = None,
    db: DatabaseOption = None,
) -> None:
    """Choose a model and a channel, check both, and write a config.

    It asks for what the options leave open, and writes nothing until the end.
    """
    from openclaw_service.cli.setup import set_up
    from openclaw_service.cli.setup.interview import Interview

    given = {
        "provider": provider,
        "model": model,
        "base-url": base_url,
        "api-key": api_key,
        "channel": channel,
        "bot-token": bot_token,
        "api-root": api_root,
        "owner": owner,
    }
    set_up(Interview(given, asking=not yes), config, db, force=force)
