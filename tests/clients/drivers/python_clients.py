"""The Python clients, as an application would use them. Runs in their own environment.

Each line of input is a job (see `Job` in ../clients.py). Each line of output is something that happened:
a `piece` of text, a `call` of the tool and, last, the `answer` or the `error`.
"""

import asyncio
import json
import sys
from functools import partial
from types import SimpleNamespace

import agents
import anthropic
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy
from langchain_openai import ChatOpenAI
from pydantic import BaseModel
from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider


class Place(BaseModel):
    city: str


def report(**event):
    print(json.dumps(event), flush=True)


def get_weather(city: str) -> str:
    """The weather now."""
    report(call=city)
    return f"Sunny in {city}"


def sdk(job):
    return openai.AsyncOpenAI(base_url=job.url, api_key=job.key, timeout=job.idle_limit, max_retries=0)


def sdk_tools(job):
    return [openai.pydantic_function_tool(Place, name="get_weather")] if job.tools else openai.omit


async def openai_chat(job):
    api, messages = sdk(job).chat.completions, []
    options = {"model": job.model, "tools": sdk_tools(job)}
    options["response_format"] = Place if job.structured else openai.omit

    async def reply():
        if not job.stream:
            return await api.parse(messages=messages, **options)
        async with api.stream(messages=messages, **options) as stream:
            async for event in stream:
                if event.type == "content.delta":
                    report(piece=event.delta)
            return await stream.get_final_completion()

    for prompt in job.prompts:
        messages.append({"role": "user", "content": prompt})
        while True:
            messages.append(message := (await reply()).choices[0].message)
            if not message.tool_calls:
                break
            for call in message.tool_calls:
                weather = get_weather(call.function.parsed_arguments.city)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": weather})
    return message.parsed or message.content


async def openai_responses(job):
    api, items = sdk(job).responses, []
    options = {"model": job.model, "tools": sdk_tools(job)}
    options["text_format"] = Place if job.structured else openai.omit

    async def reply():
        if not job.stream:
            return await api.parse(input=items, **options)
        async with api.stream(input=items, **options) as stream:
            async for event in stream:
                if event.type == "response.output_text.delta":
                    report(piece=event.delta)
            return await stream.get_final_response()

    for prompt in job.prompts:
        items.append({"role": "user", "content": prompt})
        while True:
            items += (response := await reply()).output
            if not (calls := [item for item in response.output if item.type == "function_call"]):
                break
            for call in calls:
                weather = get_weather(call.parsed_arguments.city)
                items.append({"type": "function_call_output", "call_id": call.call_id, "output": weather})
    return response.output_parsed or response.output_text


async def anthropic_messages(job):
    url, messages = job.url.removesuffix("/v1"), []
    api = anthropic.AsyncAnthropic(
        base_url=url, api_key=job.key, timeout=job.idle_limit, max_retries=0
    ).messages
    options = {"model": job.model, "max_tokens": 4000}
    if job.tools:
        options["tools"] = [{"name": "get_weather", "input_schema": Place.model_json_schema()}]
    if job.structured:
        options["output_format"] = Place

    async def reply():
        if not job.stream:
            return await api.parse(messages=messages, **options)
        async with api.stream(messages=messages, **options) as stream:
            async for piece in stream.text_stream:
                report(piece=piece)
            return await stream.get_final_message()

    for prompt in job.prompts:
        content = prompt
        while content:
            messages.append({"role": "user", "content": content})
            messages.append({"role": "assistant", "content": (message := await reply()).content})
            content = [
                {"type": "tool_result", "tool_use_id": block.id, "content": get_weather(**block.input)}
                for block in message.content
                if block.type == "tool_use"
            ]
    return message.parsed_output or message.content[-1].text


async def langchain(job, **options):
    model = ChatOpenAI(
        model=job.model,
        base_url=job.url,
        api_key=job.key,
        stream_chunk_timeout=job.idle_limit,
        max_retries=0,
        **options,
    )
    agent = create_agent(
        model,
        [get_weather] if job.tools else [],
        response_format=ProviderStrategy(Place) if job.structured else None,
    )
    state = {"messages": []}
    for prompt in job.prompts:
        question = {"messages": [*state["messages"], {"role": "user", "content": prompt}]}
        if not job.stream:
            state = await agent.ainvoke(question)
            continue
        async for mode, value in agent.astream(question, stream_mode=["messages", "values"]):
            if mode == "values":
                state = value
            elif value[0].type == "AIMessageChunk":
                report(piece=value[0].text)
    return state.get("structured_response") or state["messages"][-1].text


async def agents_sdk(job):
    agent = agents.Agent(
        name="Forecaster",
        instructions="Be brief.",
        model=job.model,
        tools=[agents.function_tool(get_weather)] if job.tools else [],
        output_type=Place if job.structured else None,
    )
    modes = {} if job.as_shipped else {"unknown_prefix_mode": "model_id", "openai_prefix_mode": "model_id"}
    provider = agents.MultiProvider(openai_client=sdk(job), **modes)
    config, history = agents.RunConfig(model_provider=provider, tracing_disabled=True), []
    for prompt in job.prompts:
        history.append({"role": "user", "content": prompt})
        if job.stream:
            result = agents.Runner.run_streamed(agent, history, run_config=config)
            async for event in result.stream_events():
                if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                    report(piece=event.data.delta)
        else:
            result = await agents.Runner.run(agent, history, run_config=config)
        history = result.to_input_list()
    return result.final_output


async def pydantic_agent(job, model_class):
    agent = pydantic_ai.Agent(
        model_class(job.model, provider=OpenAIProvider(openai_client=sdk(job))),
        instructions="Be brief.",
        tools=[get_weather] if job.tools else [],
        output_type=pydantic_ai.NativeOutput(Place) if job.structured else str,
    )

    async def watch(_, events):
        async for event in events:
            match event:
                case PartStartEvent(part=TextPart(content=text)):
                    report(piece=text)
                case PartDeltaEvent(delta=TextPartDelta(content_delta=text)):
                    report(piece=text)

    history, handler = [], watch if job.stream else None
    for prompt in job.prompts:
        result = await agent.run(prompt, message_history=history, event_stream_handler=handler)
        history = result.all_messages()
    return result.output


CLIENTS = {
    "openai-python-chat": openai_chat,
    "openai-python-responses": openai_responses,
    "anthropic-python-messages": anthropic_messages,
    "langchain-chat": langchain,
    "langchain-responses": partial(langchain, use_responses_api=True),
    "agents-sdk-responses": agents_sdk,
    "pydantic-ai-chat": partial(pydantic_agent, model_class=OpenAIChatModel),
    "pydantic-ai-responses": partial(pydantic_agent, model_class=OpenAIResponsesModel),
}


async def main():
    while line := await asyncio.to_thread(sys.stdin.readline):
        job = SimpleNamespace(**json.loads(line))
        try:
            answer = await CLIENTS[job.client](job)
            report(answer=answer.model_dump() if isinstance(answer, Place) else answer)
        except Exception as error:
            report(error=f"{error!r} from {error.__cause__!r}")


asyncio.run(main())
