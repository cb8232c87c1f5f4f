"""Schemathesis against the API's own description. It needs `schemathesis` on the PATH."""

import asyncio
import shutil

import pytest

from tests.web.served import TOKEN


@pytest.mark.live
@pytest.mark.skipif(not shutil.which("schemathesis"), reason="schemathesis is not installed")
async def test_no_request_gets_a_server_error_or_an_undescribed_answer(api, tmp_path):
    await api.harness.person("ann").says("hi")
    fuzzer = await asyncio.create_subprocess_exec(
        *("schemathesis", "run", f"{api.url}/api/openapi.json", "--seed=1", "--max-examples=50"),
        f"--header=Authorization: Bearer {TOKEN}",
        "--checks=not_a_server_error,status_code_conformance,response_schema_conformance",
        "--exclude-path-regex=/(events|replies|outcome)$",  # These wait, and time stands still.
        cwd=tmp_path,
    )
    assert await fuzzer.wait() == 0
