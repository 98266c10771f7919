"""One streamed tool loop of the OpenAI Agents SDK. It runs in an environment of its own."""

import asyncio
import json

from agents import Agent, ModelSettings, Runner, function_tool, set_tracing_disabled

cities = []


@function_tool
def get_weather(city: str) -> str:
    """The weather now."""
    cities.append(city)
    return "snowy"


async def main():
    set_tracing_disabled(True)
    settings = ModelSettings(temperature=0, max_tokens=64)
    agent = Agent(name="Forecaster", model="agent", tools=[get_weather], model_settings=settings)
    run = Runner.run_streamed(agent, "Weather in Paris?", max_turns=2)
    async for _ in run.stream_events():
        pass
    request_ids = [response.request_id for response in run.raw_responses]
    print(json.dumps({"cities": cities, "answer": run.final_output, "request_ids": request_ids}))


if __name__ == "__main__":
    asyncio.run(main())
