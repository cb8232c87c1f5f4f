"""`init`."""

from typing import Annotated, Literal

import typer

commands = typer.Typer()


@commands.command()
def init(
    context: typer.Context,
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
        str | None, typer.Option(metavar="TOKEN", help="From BotFather. Safer: TELEGRAM_BOT_TOKEN.")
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
) -> None:
    """Choose a model and a channel, check both, and write a config.

    It asks for what the options leave open, and writes nothing until the end.
    """
    from openclaw_service.cli.setup import set_up
    from openclaw_service.cli.setup.interview import Interview

    given = {name.replace("_", "-"): v for name, v in context.params.items() if isinstance(v, str)}
    set_up(Interview(given, asking=not yes), force=force)
