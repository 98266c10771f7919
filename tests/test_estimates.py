"""Tokens by estimate. The counts beside the texts are those of the `o200k_base` tokenizer."""

from base64 import b64encode

import pytest

from adapters.base import EmbeddingRequest
from adapters.request import FilePart, ImagePart, Message, Native, Request, TextPart
from app.estimates import PER_IMAGE, PER_MESSAGE, PER_PAGE, tokens_in_bytes, tokens_in_prompt, tokens_in_text
from tests.support.samples import PNG

WORDS = (
    "The ferry leaves at dawn, and the harbour master checks the tide table before anyone may board. " * 200
)
SAMPLES = [
    (WORDS, 3801),
    (
        'def total(rows):\n    return sum(row["cost"] * 1.2 for row in rows if row.get("paid"))\n\n' * 200,
        5200,
    ),
    ("渡轮在黎明时分出发，港务长先查看潮汐表，然后才让乘客上船。" * 200, 5400),
    ("フェリーは夜明けに出発し、港長は乗客を乗せる前に潮の時刻表を確かめます。" * 200, 6600),
]


def tokens_of(part):
    return tokens_in_prompt(Request("m", [Message("user", [part])])) - PER_MESSAGE


def data_url(label, content):
    return f"data:{label};base64,{b64encode(content).decode()}"


@pytest.mark.parametrize(("text", "tokens"), SAMPLES, ids=["English", "code", "Chinese", "Japanese"])
def test_text_is_near_a_real_tokenizer_also_in_a_file(text, tokens):
    files = (FilePart(data_url(label, text.encode())) for label in ("text/plain", "application/octet-stream"))
    for estimate in (tokens_in_text(text), tokens_in_bytes(len(text.encode())), *map(tokens_of, files)):
        assert tokens / 1.5 < estimate < tokens * 1.5


def test_media_do_not_count_as_text_of_their_size():
    assert tokens_of(ImagePart(f"data:image/png;base64,{PNG * 10_000}")) == PER_IMAGE
    assert tokens_of(FilePart(data_url("application/pdf", b"%PDF-1.7 " + b"a" * 50_000))) == 2 * PER_PAGE


def test_a_vendors_own_block_counts_by_what_is_in_it():
    image = {"source": {"type": "base64", "media_type": "image/png", "data": PNG * 10_000}}
    assert tokens_of(Native({"content": [image, {"text": WORDS}]})) == PER_IMAGE + tokens_of(TextPart(WORDS))


def test_text_cannot_hide_in_a_field_that_is_passed_on():
    for place in ("vendor_params", "params"):
        request = Request("m", [], **{place: {"documents": [{"text": WORDS}]}})
        assert tokens_in_prompt(request) == tokens_in_text(WORDS)


def test_earlier_reasoning_counts():
    request = Request("m", [Message("assistant", "", reasoning=WORDS)])
    assert tokens_in_prompt(request) == PER_MESSAGE + tokens_in_text(WORDS)


def test_the_inputs_of_an_embedding_may_be_tokens_already():
    assert tokens_in_prompt(EmbeddingRequest("m", [[1, 2, 3], [4]])) == 4
