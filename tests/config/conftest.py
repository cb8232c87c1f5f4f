import json

import pytest

from openclaw_store.config import load_config


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a config, given as text or as data, with only the variables named."""
    (tmp_path / "cwd").mkdir()
    (tmp_path / "state").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")

    def load(content, **environ):
        path = tmp_path / "config.json5"
        text = content if isinstance(content, str) else json.dumps(content)
        path.write_text(text, encoding="utf-8")
        return load_config(path, tmp_path / "state", environ)

    return load
