"""The queries in deploy/, against what a gateway exposes. `make test-manifests` checks their syntax."""

import json
import re
from collections import defaultdict
from pathlib import Path

import pytest

from tests.server.wire import ask, bearer, samples, upstream_table
from tests.support.gateway import Gateway
from tests.support.samples import DONE, chunk, sse

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = json.loads((DEPLOY / "dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
ALERTS = re.findall(r"expr: (.+?)\n +(?:for|labels):", (DEPLOY / "alerts.yaml").read_text(), re.DOTALL)
VARIABLES = [variable["query"] for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query"]

SETTINGS = """
server.public_metrics = true
clients.team.keys = ["team"]
prices."main/*" = { input = 1, output = 1 }
"""
FROM_PROMETHEUS = {"job", "instance"}


@pytest.fixture(scope="module")
def labels_of(shared_upstream):
    labels = defaultdict(set, up=FROM_PROMETHEUS)
    usage = sse({"usage": {"prompt_tokens": 1, "completion_tokens": 1}})
    shared_upstream.play(chunk("Hi", finish="stop") + usage + DONE)
    with Gateway(SETTINGS + upstream_table("main", shared_upstream.url)) as gateway:
        gateway.log_line(ask(gateway, "m", bearer("team")).headers["x-request-id"])
        for sample in samples(gateway):
            labels[sample.name] |= sample.labels.keys() | FROM_PROMETHEUS
    return dict(labels)


def grouped_by(query):
    return set(re.findall(r"\w+", " ".join(re.findall(r"\bby \((.*?)\)", query))))


@pytest.mark.parametrize("query", [*(target["expr"] for target in TARGETS), *ALERTS, *VARIABLES])
def test_a_query_names_only_real_metrics_and_their_labels(labels_of, query):
    matched = re.findall(r'(\w+)(?:=~?|!=|!~)"', query) + re.findall(r"label_values\(.*, (\w+)\)", query)
    labels = grouped_by(query).union(matched)
    metrics = set(re.findall(r"\b(?:ssegate_\w+|gen_ai_\w+|up)\b", query)) - labels
    assert metrics and metrics <= labels_of.keys()
    for metric in metrics:
        assert labels <= labels_of[metric]


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target["expr"])
def test_a_legend_shows_the_labels_that_its_query_keeps(target):
    assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) == grouped_by(target["expr"]) - {"le"}
