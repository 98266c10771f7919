import pytest

from app.settings.load import load_settings


@pytest.fixture
def load(tmp_path, clean_environment):
    def load(content="", **variables):
        clean_environment.update(variables)
        path = tmp_path / "config.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_settings(path)

    return load
