// The Node.js clients, as an application would use them. It speaks as python_clients.py does.

import { createInterface } from "node:readline";
import { inspect } from "node:util";

import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import Anthropic from "@anthropic-ai/sdk";
import { zodOutputFormat } from "@anthropic-ai/sdk/helpers/zod";
import { Output, generateText, isStepCount, streamText, tool } from "ai";
import OpenAI from "openai";
import { zodFunction, zodResponseFormat, zodResponsesFunction, zodTextFormat } from "openai/helpers/zod";
import * as undici from "undici";
import { z } from "zod";

const Place = z.object({ city: z.string() });
const report = (event) => console.log(JSON.stringify(event));

function getWeather({ city }) {
  report({ call: city });
  return `Sunny in ${city}`;
}

// These clients' idle limits are those of Node's fetch, which only a dispatcher can shorten.
function connection(job) {
  const limit = job.idle_limit * 1000;
  const dispatcher = new undici.Agent({ headersTimeout: limit, bodyTimeout: limit });
  const fetch = (url, options) => undici.fetch(url, { ...options, dispatcher });
  return { baseURL: job.url, apiKey: job.key, fetch };
}

async function openaiChat(job) {
  const api = new OpenAI({ ...connection(job), maxRetries: 0 }).chat.completions;
  const request = { model: job.model, messages: [] };
  if (job.tools) request.tools = [zodFunction({ name: "get_weather", parameters: Place })];
  if (job.structured) request.response_format = zodResponseFormat(Place, "place");
  const reply = () =>
    job.stream
      ? api.stream(request).on("content", (piece) => report({ piece })).finalChatCompletion()
      : api.parse(request);

  let message;
  for (const content of job.prompts) {
    request.messages.push({ role: "user", content });
    do {
      message = (await reply()).choices[0].message;
      request.messages.push(message);
      for (const call of message.tool_calls ?? []) {
        const weather = getWeather(call.function.parsed_arguments);
        request.messages.push({ role: "tool", tool_call_id: call.id, content: weather });
      }
    } while (message.tool_calls?.length);
  }
  return message.parsed ?? message.content;
}

async function openaiResponses(job) {
  const api = new OpenAI({ ...connection(job), maxRetries: 0 }).responses;
  const request = { model: job.model, input: [] };
  if (job.tools) request.tools = [zodResponsesFunction({ name: "get_weather", parameters: Place })];
  if (job.structured) request.text = { format: zodTextFormat(Place, "place") };
  const reply = () =>
    job.stream
      ? api.stream(request).on("response.output_text.delta", ({ delta }) => report({ piece: delta })).finalResponse()
      : api.parse(request);

  let response, calls;
  for (const content of job.prompts) {
    request.input.push({ role: "user", content });
    do {
      response = await reply();
      request.input.push(...response.output);
      calls = response.output.filter((item) => item.type === "function_call");
      for (const { call_id, parsed_arguments } of calls) {
        request.input.push({ type: "function_call_output", call_id, output: getWeather(parsed_arguments) });
      }
    } while (calls.length);
  }
  return response.output_parsed ?? response.output_text;
}

async function anthropicMessages(job) {
  const api = new Anthropic({ ...connection(job), baseURL: job.url.replace(/\/v1$/, ""), maxRetries: 0 }).messages;
  const request = { model: job.model, max_tokens: 4000, messages: [] };
  if (job.tools) request.tools = [{ name: "get_weather", input_schema: z.toJSONSchema(Place) }];
  if (job.structured) request.output_config = { format: zodOutputFormat(Place) };
  const reply = () =>
    job.stream ? api.stream(request).on("text", (piece) => report({ piece })).finalMessage() : api.parse(request);

  let message;
  for (let content of job.prompts) {
    while (content.length) {
      request.messages.push({ role: "user", content });
      message = await reply();
      request.messages.push({ role: "assistant", content: message.content });
      content = message.content
        .filter((block) => block.type === "tool_use")
        .map(({ id, input }) => ({ type: "tool_result", tool_use_id: id, content: getWeather(input) }));
    }
  }
  return message.parsed_output ?? message.content.at(-1).text;
}

async function aiSdk(job, model, extra) {
  const options = { model, messages: [], stopWhen: isStepCount(5), maxRetries: 0, ...(!job.as_shipped && extra) };
  if (job.tools) options.tools = { get_weather: tool({ inputSchema: Place, execute: getWeather }) };
  if (job.structured) options.output = Output.object({ schema: Place });

  let result;
  for (const content of job.prompts) {
    options.messages.push({ role: "user", content });
    if (job.stream) {
      let failure;
      result = streamText({ ...options, onError: ({ error }) => void (failure ??= error) });
      for await (const piece of result.textStream) report({ piece });
      if (failure) throw failure;
    } else {
      result = await generateText(options);
    }
    options.messages.push(...(await result.responseMessages));
  }
  return job.structured ? result.output : result.text;
}

const compatible = (job) =>
  createOpenAICompatible({ name: "ssegate", ...connection(job), includeUsage: true, supportsStructuredOutputs: true });

const CLIENTS = {
  "openai-node-chat": openaiChat,
  "openai-node-responses": openaiResponses,
  "anthropic-node-messages": anthropicMessages,
  "ai-sdk-chat": (job) => aiSdk(job, createOpenAI(connection(job)).chat(job.model)),
  "ai-sdk-compatible-chat": (job) => aiSdk(job, compatible(job)(job.model)),
  "ai-sdk-responses": (job) =>
    aiSdk(job, createOpenAI(connection(job))(job.model), { providerOptions: { openai: { store: false } } }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const job = JSON.parse(line);
  try {
    report({ answer: await CLIENTS[job.client](job) });
  } catch (error) {
    report({ error: `${error.name}: ${error.message} from ${inspect(error.cause)}` });
  }
}
