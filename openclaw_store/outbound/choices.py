"""Moved to `fitting`."""

from openclaw_store.outbound.fitting import fit_choices as fit_choices
