"""A fresh gateway between the clients and the upstream."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from msgspec.json import encode

from bench import replies
from bench.apis import CHAT, Api
from bench.client import Answer, Client, Question
from bench.gateways import KEY, MODELS, Product
from bench.process import Process, running
from bench.replies import Reply
from bench.upstream import Upstream

RUN_SECONDS = 600


@dataclass(frozen=True)
class History:
    """The earlier messages of a request."""

    messages: Sequence[object] = ()
    text_bytes: int = 0  # The upstream refuses a request that is too short to hold them.


NO_HISTORY = History()


@dataclass(frozen=True)
class Rig:
    product: Product
    process: Process
    upstream: Upstream
    api: Api = CHAT
    is_resumable: bool = False

    def question(self, reply: Reply, history: History = NO_HISTORY) -> Question:
        ticket = self.upstream.ticket(reply, history.text_bytes)
        model = self.product.model.format(protocol=reply.protocol, model=MODELS[reply.protocol])
        path, fields = self.api.request(model, history.messages, ticket)
        body = encode(fields)
        head = (
            f"POST {self.product.base_path}/{path} HTTP/1.1\r\nhost: 127.0.0.1\r\n"
            f"authorization: Bearer {KEY}\r\ncontent-type: application/json\r\n"
            f"content-length: {len(body)}\r\n"
        )
        return Question(self.api, head.encode(), body, reply, self.is_resumable)

    async def ask(
        self, question: Question, times: int = 1, clients: int = 1, ramp: float = 0
    ) -> list[Answer]:
        """The clients join over `ramp` seconds and share the asking, each on a connection of its own."""
        answers = []

        async def one_client(number: int) -> None:
            await asyncio.sleep(ramp * number / clients)
            client = await Client.connect(self.process.port)
            for _ in range(number, times, clients):
                if client.transport.is_closing():
                    client = await Client.connect(self.process.port)
                answers.append(answer := client.ask(question))
                await answer.ended.wait()
            client.transport.close()

        await asyncio.gather(*map(one_client, range(min(clients, times))))
        return answers

    async def cpu_seconds_per_answer(
        self, question: Question, times: int = 1, clients: int = 1, ramp: float = 0
    ) -> float:
        before = self.process.cpu_seconds()
        answers = await self.ask(question, times, clients, ramp)
        spent = self.process.cpu_seconds() - before
        self.check(answers)
        return spent / len(answers)

    def check(self, answers: Iterable[Answer]) -> None:
        for answer in answers:
            if not answer.is_whole():
                raise SystemExit(f"{self.product.name} gave a wrong answer. It ends {answer.body[-400:]!r}")


@asynccontextmanager
async def warmed_up(
    product: Product, protocol: str, api: Api = CHAT, *, tls: bool = False, is_resumable: bool = False
) -> AsyncIterator[Rig]:
    upstream = Upstream()
    async with await upstream.listen(tls):
        with running(product, upstream.url) as process:
            async with asyncio.timeout(RUN_SECONDS):
                rig = Rig(product, process, upstream, api, is_resumable)
                rig.check(await rig.ask(rig.question(replies.burst(protocol, 20)), times=32, clients=16))
                yield rig
