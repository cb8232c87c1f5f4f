"""Bringing an OpenClaw state folder over: read it, stage what is new, then write it at once."""

from openclaw_service.importing.importer import import_folder
from openclaw_service.importing.report import Report

__all__ = ["Report", "import_folder"]
