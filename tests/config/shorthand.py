"""Configs written as `{"a.b.c": value}`, which keeps a test's point in view."""

from openclaw_store.config import Policies, parse_config


def tree(paths):
    root = {}
    for path, value in paths.items():
        *parents, last = path.split(".")
        table = root
        for key in parents:
            table = table.setdefault(key, {})
        table[last] = value
    return root


def config_with(paths):
    return parse_config(tree(paths))


def policies_with(paths):
    return Policies(config_with(paths))
