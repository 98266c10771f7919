"""The manual's links lead somewhere, and it names what the code can show a user.

tests/settings checks that it names every setting.
"""

import re
from pathlib import Path

import pytest

from app.observability.metrics import Metrics
from app.observability.process_metrics import ProcessMetrics

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*.md"))
SOURCE = "\n".join(path.read_text() for name in ("app", "adapters") for path in (ROOT / name).rglob("*.py"))

LINK = re.compile(r"\]\((?!https?://)([^)#]*)#?([^)]*)\)")
# A code stands after its status, or first in `upstream_error`, or is assigned to `code`.
ERROR_CODE = re.compile(r'(?:\b[45]\d\d,|upstream_error\(|\bcode ?=)\s*"([a-z]+_[a-z_]+)"')


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def unnamed(names):
    assert names, "nothing was found in the code"
    words = set(re.findall(r"[\w-]+", "\n".join(page.read_text() for page in MANUAL)))
    return sorted(set(names) - words)


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *MANUAL], ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for path, anchor in LINK.findall(prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / path for path, _ in LINK.findall(prose(ROOT / "README.md"))}
    assert set(MANUAL) - linked == set()


def test_every_metric_is_named():
    registry = Metrics().registry
    ProcessMetrics(registry)
    own = (metric for metric in registry.collect() if not metric.name.startswith("process_"))
    assert unnamed([metric.name + "_total" * (metric.type == "counter") for metric in own]) == []


def test_every_error_code_is_named():
    assert unnamed(ERROR_CODE.findall(SOURCE)) == []


def test_every_header_of_the_gateway_is_named():
    assert unnamed(re.findall(r"x-ssegate-[a-z-]+", SOURCE)) == []
