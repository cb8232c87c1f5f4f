"""Matrix, through the client API, in rooms without encryption."""

from openclaw_service.channels.matrix.dialect import MatrixDialect
from openclaw_service.channels.matrix.settings import MatrixSettings
from openclaw_store.config import Platform

PLATFORM = Platform(
    "Matrix",
    MatrixSettings,
    f"{__name__}.channel:Matrix",
    room_id="!.+",
    case_sensitive_ids=True,
    tables="bullets",
    reply_to_mode="off",
)
DIALECT = MatrixDialect()
