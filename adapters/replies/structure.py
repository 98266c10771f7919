"""Which fields of the protocols' events are structure. Redaction masks whatever is not named here."""

import re

from adapters.bedrock.tools import ANSWER_TOOL
from adapters.replies.complaints import MAX_READ, MESSAGE_FIELDS
from adapters.replies.vendor_errors import PROMPT_TOO_LONG


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Objects and lists whose keys a protocol chooses. Under any other key, a model or a user may have.
CONTAINERS = _names("""
    choices delta message content tool_calls function function_call thinking reasoning_details logprobs
    annotations annotation url_citation audio images image_url x_groq error base_resp
    usage prompt_tokens_details completion_tokens_details input_tokens_details output_tokens_details
    content_block citation citations sources
    response output item part summary incomplete_details
    candidates parts functionCall inlineData promptFeedback usageMetadata promptTokensDetails
    candidatesTokensDetails citationMetadata citationSources groundingMetadata groundingChunks
    groundingSupports segment web logprobsResult chosenCandidates topCandidates
    start toolUse toolResult reasoningContent location image source
    tokens billed_units search_info search_results
""")
# Keys that readers look for in other places.
KEYS = _names("type text token logprob bytes url uri title")

# Their values are words of the protocol.
LABELS = _names("""
    type object role status format phase channel service_tier modality mimeType
    finish_reason native_finish_reason finishReason stopReason stop_reason done_reason blockReason reason
""")
LABELS_OF_ERRORS = _names("code type status param error_code error_type")
MESSAGES_OF_ERRORS = frozenset((*MESSAGE_FIELDS, "status_msg"))
# Their values tell one thing from another, so two that differ must still differ.
IDENTIFIER = re.compile(r"(\w+_)?id|\w+Id|name")
OWN_NAMES = (ANSWER_TOOL.encode(),)  # The gateway chose these, and a reader looks for them.
INDEX = re.compile(r"(\w+_)?index|\w+Index")
COUNT = re.compile(rf"{INDEX.pattern}|\w+(_tokens|Tokens|_count|Count)|code|status(_code)?|sequence_number")


def is_label(parent: str, key: str) -> bool:
    """In a choice, `stop_reason` is the request's own stop sequence."""
    return key in LABELS and (parent, key) != ("choices", "stop_reason")


def holds_arguments(event_type: str, parent: str, key: str) -> bool:
    """Whether this string is a piece of the JSON text of a tool call's arguments."""
    is_delta = key == "delta" and "arguments" in event_type
    return is_delta or key in ("arguments", "partial_json") or (parent, key) == ("toolUse", "input")


def telling_words(message: str) -> list[tuple[int, int]]:
    """The places of the few words by which an error's message decides its code."""
    if not (found := PROMPT_TOO_LONG.search(message, 0, MAX_READ)):
        return []
    phrase, needed = found[0], []
    for word in re.finditer(r"\w+|\W", found[0]):
        without_it = phrase[: word.start()] + "x" * len(word[0]) + phrase[word.end() :]
        if PROMPT_TOO_LONG.search(without_it):
            phrase = without_it
        else:
            needed.append((found.start() + word.start(), found.start() + word.end()))
    return needed
