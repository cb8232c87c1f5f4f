"""Matrix, through the client API, in rooms without encryption."""

from openclaw_service.channels.matrix.channel import Matrix
from openclaw_service.channels.matrix.settings import MatrixSettings
from openclaw_service.channels.webhooks import Webhooks
from openclaw_store import Channel


def create(account_id: str, settings: MatrixSettings, webhooks: Webhooks) -> Channel:
    return Matrix(account_id, settings)
