"""The demo upstream, at its own pace."""

from app.upstream import demo
from tests.support.answers import APIS, ask
from tests.support.gateway import Gateway


def test_the_demo_continues_one_model_and_not_the_other():
    with Gateway() as gateway:
        for api in APIS:
            answer = ask(gateway, api, "demo/continued")
            assert answer.text == demo.LABEL + demo.MODELS["continued"] + demo.CONTINUATION
            assert (answer.error, gateway.log_line(answer.request_id)["continuations"]) == (None, 1)
            assert "was cut" in ask(gateway, api, "demo/cut").error
