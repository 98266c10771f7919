import json

import pytest

from adapters.errors import Complaint
from adapters.replies.vendor_errors import vendor_error


def said(message, status=400, /, **fields):
    return vendor_error({"error": {"message": message, **fields}}, status)


def test_nothing_is_cut_before_it_can_be_redacted():
    text = "x" * 9000 + "sk-secret"
    error = said(text, code=text, type=text, param=text)
    assert (error.message, error.code, error.kind, error.param) == (text, text, text, text)


@pytest.mark.parametrize(
    "message",
    [
        "The number of tokens to keep from the initial prompt is greater than the context length.",
        "Trying to keep the first 5000 tokens when context the overflows.",
        "request (9000 tokens) exceeds the available context size (4096 tokens), try increasing it",
        "input (9000 tokens) is too large to process. increase the physical batch size",
        "Input tokens exceed the configured limit of 272000 tokens.",
        "Request body too large for gpt-4o model. Max size: 8000 tokens.",
        "Total tokens of image and text exceed max message tokens.",
        "Prompt 超长",
        "the input length exceeds the context length",
        "Input length (9000 tokens) exceeds the maximum allowed length (4090 tokens).",
        "The decoder prompt (length 9000) is longer than the maximum model length of 4096.",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096.",
        "input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000",
        "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
    ],
)
def test_an_overflow_has_one_code_and_blames_the_request(message):
    error = said(message, 500)
    assert (error.status, error.code, error.blames_request) == (400, "context_length_exceeded", True)


def test_a_limit_on_output_that_is_too_high_is_no_overflow():
    assert (
        said("too many tokens: max tokens must be less than or equal to 4096 - received 8192.").code is None
    )


@pytest.mark.parametrize(
    "message",
    [
        "Your credit balance is too low to access the Anthropic API.",
        "You have reached your specified workspace API usage limits.",
        "Insufficient Balance",
        "Your team doesn't have any credits yet.",
        "This request requires more credits, or fewer max_tokens.",
        "Your subscription has expired.",
        "The security token included in the request is invalid.",
        "The requested model is not supported.",
        "The API deployment for this resource does not exist.",
        "Billing hard limit has been reached",
        "Budget has been exceeded! Current cost: 10.2, Max budget: 10.0",
        "Access denied, please make sure your account is in good standing.",
        "This organization has been disabled.",
        "Incorrect API key provided: xa***3a.",
        "API key expired. Please renew the API key.",
        "User location is not supported for the API use.",
        "The model `llama3-70b` has been decommissioned and is no longer supported.",
        "The requested model 'gpt-5.2-proo' does not exist.",
        "Model Not Exist",
        "Invalid model: mistral-huge",
        "acme/x is not a valid model ID",
        "The provided model identifier is invalid.",
        "This model version has reached the end of its life.",
        "Invocation of model ID anthropic.claude with on-demand throughput isn't supported.",
    ],
)
def test_a_400_about_the_account_does_not_blame_the_request(message):
    error = said(message)
    assert (error.status, error.blames_request, error.transient) == (400, False, False)


@pytest.mark.parametrize(
    "message",
    [
        "`temperature` is deprecated for this model.",
        "`service_tier` `auto` is not available for this org. See https://example.com/billing/limit",
        "Invalid schema for function 'insufficient_balance': 'required' is missing.",
        "invalid api key: Extra inputs are not permitted",
        "This model does not support assistant message prefill.",
        "Thinking budget exceeded the range of this model.",
        "Invalid token id 9999999 in logit_bias",
        "This model is not supported with tools",
        "Invalid model input: a message is empty",
        "Authentication error while communicating with MCP server. Please check your authorization token.",
        "Failed to download image from url: 401 invalid api key",
    ],
)
def test_a_400_about_the_request_blames_it(message):
    assert said(message).blames_request


@pytest.mark.parametrize(
    ("message", "fields", "is_spent"),
    [
        ("You exceeded your current quota, please check your plan and billing details.", {}, True),
        ("No.", {"code": "insufficient_quota"}, True),
        ("Your team has either used all available credits or reached its monthly spending limit.", {}, True),
        ("You exceeded your current quota.", {"details": [{"retryDelay": "7s"}]}, False),
        ("You exceeded your current quota. Please retry in 7.2s.", {}, False),
        ("Quota exceeded for generate_content_requests_per_minute_per_project", {}, False),
        ("Resource has been exhausted (e.g. check quota).", {"status": "RESOURCE_EXHAUSTED"}, False),
        ("Rate limit exceeded", {}, False),
        ("Quota exceeded for aiplatform.googleapis.com/online_prediction_requests_per_base_model", {}, False),
        ("Quota exceeded for aiplatform.googleapis.com/generate_content_requests_per_day", {}, True),
        ("Allocated quota exceeded, please increase your quota limit.", {}, False),
        ("You exceeded your current quota. See https://help.example/error-code#token-limit", {}, False),
        ("Free allocated quota exceeded.", {}, True),
        ("month allocated quota exceeded.", {}, True),
        ("No.", {"details": {"error_code": "enforced_spend_limit_reached"}}, True),
    ],
)
def test_a_spent_quota_is_not_transient_unless_it_names_a_delay(message, fields, is_spent):
    error = said(message, 429, **fields)
    assert (error.is_out_of_quota, error.transient) == (is_spent, not is_spent)


@pytest.mark.parametrize(
    ("status", "message", "fields"),
    [
        (403, 'gpt-5 requires moderation on OpenAI. Your input was flagged for "harassment".', {}),
        (403, "Content violates usage guidelines. Failed check: SAFETY_CHECK_TYPE_BIO", {}),
        (403, "You do not have permission to access the File abc or it may not exist.", {}),
        (403, "service-1@example does not have storage.objects.get access to the object.", {}),
        (404, "The file 'file-abc' was not found.", {}),
        (404, "File not found: file_011", {}),
        (404, "Item with id 'rs_1' not found.", {}),
        (404, "Gone.", {"details": {"error_code": "thread_not_found"}}),
        (404, "No endpoints found that support tool use.", {}),
        (429, "Request too large for gpt-5 on tokens per min (TPM): Limit 30000, Requested 90000.", {}),
        (413, "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 9000", {}),
        (424, "Error retrieving tool list from MCP server: 'x'. Http status code: 401 (Unauthorized)", {}),
        (451, "The content you provided or machine outputted is blocked.", {"type": "censorship_blocked"}),
        (500, "No.", {"code": "sensitive_words_detected"}),
        (500, "image input is not supported - hint: you may need to provide the mmproj", {}),
        (400, "Maximum tools limit reached. 400 tools have been provided but the maximum is 350.", {}),
        (400, "qwen3-8b is not a multimodal model", {}),
    ],
)
def test_what_one_target_refuses_of_one_request_is_left_to_the_next_target(status, message, fields):
    error = said(message, status, **fields)
    assert (error.blames_request, error.ends_tries, error.transient) == (True, False, False)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (403, "Your account has been suspended, since its content violates our policies."),
        (403, "Request blocked. We can't connect to the server for this app."),
        (404, "File not found."),
        (404, "The model `file-search-1` does not exist."),
        (429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000."),
        (429, "Request too large for gpt-5 on tokens per min (TPM): Limit 0, Requested 9."),
        (500, "Could not open the file of weights."),
        (500, "Failed to download model data from URL"),
        (503, "Could not fetch the container image."),
        (401, "Your key is not valid for requests with an MCP server."),
        (503, "The content filter is unavailable."),
    ],
)
def test_a_fault_of_the_target_is_not_laid_to_the_request(status, message):
    assert not said(message, status).blames_request


def test_a_model_that_sees_no_images_is_refused_with_the_rule_that_helps():
    assert "`images = false`" in said("qwen3-8b is not a multimodal model").message
    assert "`images = false`" not in said("This model does not support image format tiff").message


FAULT = {"loc": ["body", "user"], "msg": "No", "input": "temperature"}
INNER = json.dumps({"error": {"message": "No", "param": "body.user"}})


@pytest.mark.parametrize(
    "payload",
    [
        {"detail": [FAULT]},
        {"message": {"detail": [FAULT]}},
        {"message": str([FAULT | {"loc": ("body", "user")}])},
        {"error": {"message": "Provider returned error", "metadata": {"raw": INNER}}},
        {"message": f"The model returned the following errors: {INNER}"},
        {
            "error": {
                "message": "x",
                "details": [{"fieldViolations": [{"field": "body.user", "description": "No"}]}],
            }
        },
    ],
)
def test_the_field_at_fault_is_found_in_any_envelope(payload):
    assert vendor_error(payload, 400).complaints == (Complaint("No", "body.user"),)
