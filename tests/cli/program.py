"""The command line that runs `openclaw-store` in a process of its own."""

import sys

# A suite that is started in the background would pass on that Ctrl-C is to be ignored.
_HEED_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
PROGRAM = (sys.executable, "-c", f"{_HEED_CTRL_C}; from openclaw_service.cli import main; main()")
