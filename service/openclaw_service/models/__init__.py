"""Model providers: one module per wire protocol, behind `Providers`."""

from openclaw_service.models.providers import Providers

__all__ = ["Providers"]
