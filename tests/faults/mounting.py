"""Small disks of a test's own. Mounting needs root, so these tests are skipped without it."""

import subprocess
from contextlib import contextmanager

import pytest


def run_or_skip(*command):
    try:
        subprocess.run(command, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"{command[0]} does not work here: {getattr(error, 'stderr', error)}")


@contextmanager
def mounted(folder, *source):
    folder.mkdir()
    run_or_skip("mount", *source, folder)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
