"""For tests in which something keeps the real time: SQLite, a browser, a fake platform."""

from openclaw_store.clock import Clock


def set_to_today(clock, *, ago=0):
    clock.jump(Clock().now() - ago - clock.now())
