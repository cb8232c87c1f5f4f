"""Model providers: one module per wire protocol, behind `Providers`."""

from openclaw_service.models.endpoint import endpoint_of, key_variables
from openclaw_service.models.providers import Providers

__all__ = ["Providers", "endpoint_of", "key_variables"]
