"""What people who come from other tools write, and what they are told."""

import pytest

from app.settings.base import SettingsError

MAIN = "[upstreams.main]\n"


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("model_list:\n  - model_name: a\n", "ssegate import litellm"),
        (f'{MAIN}vendor = "hosted_vllm"', "Did you mean `vllm`"),
        (f'{MAIN}vendor = "azure_openai"', "Did you mean `azure`"),
        (f'{MAIN}vendor = "openai"\norganization = "org-1"', "headers = { OpenAI-Organization"),
        (f'{MAIN}vendor = "vllm"\napi_base = "x"', "Did you mean `base_url`"),
        (
            f'{MAIN}vendor = "gemini"\napi_key = "k"\nbase_url = "https://aiplatform.googleapis.com/v1"',
            'vendor = "vertex"',
        ),
        (f'{MAIN}vendor = "vllm"\nbase_url_env = "WEST_URL"', "WEST_URL, which is not set"),
        (f'{MAIN}vendor = "vllm"\nbase_url = "http://a"\nbase_url_env = "B"', "Keep one"),
    ],
)
def test_the_message_names_the_fix(load, content, advice):
    with pytest.raises(SettingsError, match=advice):
        load(content)


def test_an_address_and_a_region_may_be_in_variables(load):
    content = f'{MAIN}vendor = "bedrock"\napi_key = "k"\nbase_url_env = "URL"\nregion_env = "PLACE"'
    upstream = load(content, URL=" http://127.0.0.1:1 ", PLACE="eu-west-1").upstreams["main"]
    assert (upstream.base_url, upstream.region) == ("http://127.0.0.1:1", "eu-west-1")
    assert (
        load(content, SSEGATE_UPSTREAMS__MAIN__BASE_URL="http://b").upstreams["main"].base_url == "http://b"
    )
