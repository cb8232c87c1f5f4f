"""Matrix, through the client API, in rooms without encryption."""

from openclaw_service.channels.matrix.channel import Matrix
from openclaw_service.channels.webhooks import Webhooks
from openclaw_store.channel import Channel
from openclaw_store.config.platforms import MatrixSettings


def create(account_id: str, settings: MatrixSettings, webhooks: Webhooks) -> Channel:
    return Matrix(account_id, settings)
