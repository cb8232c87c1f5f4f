"""Errors that a person can act on. Each message names the cause and the cure."""


class GatewayError(Exception):
    """Shown as it is, with no traceback."""


class ConfigError(GatewayError):
    """The configuration cannot be used."""


class StoreError(GatewayError):
    """The database cannot be opened or written. Nothing was acknowledged."""


class NotFound(GatewayError):
    """No session, message, reply or pairing request goes by that name."""


class InvalidRequest(GatewayError):
    """What was asked cannot be done as given."""


class DatabaseInUse(StoreError):
    """Another gateway holds the database's lock."""
