"""Microsoft Teams, through the Bot Framework's connector."""

from openclaw_service.channels.msteams.dialect import TeamsDialect
from openclaw_service.channels.msteams.settings import TeamsSettings
from openclaw_store.config import Platform

PLATFORM = Platform(
    "Teams",
    TeamsSettings,
    f"{__name__}.channel:Teams",
    library="jwt",
    short_name="teams",
)
DIALECT = TeamsDialect()
