"""An agent of the Agents SDK that leaves its history with the gateway. Runs in the clients' environment.

    agents_chain.py MODEL KEY streamed|whole PORT...

Each request goes to the next port, as behind a load balancer. It prints its answers and what its tools did.
"""

import asyncio
import json
import sys
from itertools import cycle

import agents
import openai

model, key, mode, *ports = sys.argv[1:]
ports, done = cycle(ports), []


async def balance(request):
    request.url = request.url.copy_with(port=int(next(ports)))


def run_shell(request):
    done.append(request.data.action.commands)
    return "plum"


class Editor:
    def update_file(self, operation):
        done.append(agents.apply_diff("plum\n", operation.diff))
        return f"Updated {operation.path}"


async def main():
    http = openai.DefaultAsyncHttpxClient(event_hooks={"request": [balance]})
    client = openai.AsyncOpenAI(base_url="http://127.0.0.1/v1", api_key=key, max_retries=0, http_client=http)
    tools = [agents.ShellTool(executor=run_shell), agents.ApplyPatchTool(editor=Editor())]
    agent = agents.Agent(name="Gardener", model=agents.OpenAIResponsesModel(model, client), tools=tools)
    options = {"run_config": agents.RunConfig(tracing_disabled=True), "auto_previous_response_id": True}
    for prompt in "Make it a pear.", "What did you do?":
        if mode == "streamed":
            result = agents.Runner.run_streamed(agent, prompt, **options)
            async for _ in result.stream_events():
                pass
        else:
            result = await agents.Runner.run(agent, prompt, **options)
        options["previous_response_id"] = result.last_response_id
        done.append(result.final_output)
    print(json.dumps(done))


asyncio.run(main())
