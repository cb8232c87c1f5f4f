"""OpenClaw's message pipeline, durable on SQLite.

`__init__.pyi` lists the public names. Each is imported when first used, so that a command which
only reads starts quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
