"""A real model through Google's SDK."""

from tests.live.servers import MODEL
from tests.support.gemini import sdk_client

GREEDY = {"temperature": 0, "max_output_tokens": 40}
QUESTION = "Tell me about lighthouses."


def test_an_answer_streams_with_the_words_and_the_counts_of_the_chat_route(gateway, protocol):
    client, name = sdk_client(gateway.url, seconds=300), f"{protocol}/{MODEL}"
    responses = list(client.models.generate_content_stream(model=name, contents=QUESTION, config=GREEDY))
    on_chat = gateway.openai.chat.completions.create(
        model=name, messages=[{"role": "user", "content": QUESTION}], temperature=0, max_tokens=40
    )
    text, usage = "".join(response.text for response in responses), responses[-1].usage_metadata
    print(f"Google's SDK, {protocol}: {text!r}")
    assert len(responses) > 5
    assert text.split()[:5] == on_chat.choices[0].message.content.split()[:5]
    assert responses[-1].candidates[0].finish_reason in ("STOP", "MAX_TOKENS")
    assert usage.prompt_token_count == on_chat.usage.prompt_tokens
    assert 5 < usage.candidates_token_count <= 40


def test_a_chat_completes_a_tool_loop(gateway, protocol):
    cities = []

    def get_weather(city: str) -> str:
        """Now."""
        cities.append(city)
        return "snowy"

    client = sdk_client(gateway.url, seconds=300)
    chat = client.chats.create(model=f"{protocol}/{MODEL}", config=GREEDY | {"tools": [get_weather]})
    responses = list(chat.send_message_stream("Weather in Paris?"))
    assert cities == ["Paris"]
    assert "snow" in "".join(response.text or "" for response in responses if not response.function_calls)
