import re
from pathlib import Path

from app.settings.load import load_settings

PAGE = Path(__file__).parents[2] / "docs" / "from-litellm.md"


def test_the_settings_on_the_page_load_and_offer_the_same_models(tmp_path, monkeypatch):
    page = PAGE.read_text()
    for variable in re.findall(r"os\.environ/(\w+)", page):
        monkeypatch.setenv(variable, f"a-long-enough-key-for-{variable}")
    path = tmp_path / "config.toml"
    path.write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert set(load_settings(path).aliases) == set(re.findall(r"model_name: (\S+)", page))
