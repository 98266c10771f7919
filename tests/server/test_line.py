"""How a request learns that its client has left. uvicorn is real, and each test chooses the reads."""

import asyncio
import gc
import weakref

import pytest
import uvicorn
from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT
from uvicorn.server import ServerState

from app.apis.base import OPENAI
from app.server.http.line import LINE
from app.server.http.protocol import Protocol
from app.server.http.sink import AsgiSink
from app.settings.server import ServerSettings
from tests.server.wire import head, raw_request

pytestmark = pytest.mark.anyio

LARGE = b"x" * (HIGH_WATER_LIMIT + 1)  # uvicorn stops reading at so much of a body.


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Request:
    def __init__(self, scope, receive, send):
        self.line, self.receive = scope[LINE], receive
        self.sink = AsgiSink(receive, send, self.line, OPENAI)
        self.stops = []

    def watch(self):
        return self.sink.watch(lambda error: self.stops.append(error.code))


class Socket(asyncio.Transport):
    def __init__(self):
        super().__init__()
        self.requests, self.is_paused, self.may_end = [], False, asyncio.Event()
        config = uvicorn.Config(self._serve, interface="asgi3", ws="none", log_config=None)
        self.protocol = Protocol(ServerSettings, config=config, server_state=ServerState(), app_state={})
        self.protocol.connection_made(self)

    async def _serve(self, scope, receive, send):
        self.requests.append(Request(scope, receive, send))
        await self.may_end.wait()

    async def bring(self, data):
        assert not self.is_paused
        self.protocol.data_received(data)
        await settle()

    async def hang_up(self):
        assert not self.is_paused, "a socket that is not read shows no hang-up"
        self.protocol.connection_lost(None)
        await settle()

    def pause_reading(self):
        self.is_paused = True

    def resume_reading(self):
        self.is_paused = False

    def write(self, _):
        pass

    def is_closing(self):
        return False

    def close(self):
        pass

    def get_write_buffer_size(self):
        return 0


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


@pytest.fixture
async def socket():
    socket = Socket()
    yield socket
    socket.may_end.set()
    await settle()


async def test_each_request_is_whole_once_its_own_last_byte_has_come(socket):
    await socket.bring(raw_request() * 2 + raw_request()[:-1])
    for number in range(2):
        assert socket.requests[number].line.has_whole_request
        await socket.requests[number].sink.respond(b"{}")
        await settle()
    assert not socket.requests[2].line.has_whole_request
    await socket.bring(raw_request()[-1:])
    assert socket.requests[2].line.has_whole_request


async def test_a_whole_request_is_watched_without_a_task(socket):
    await socket.bring(raw_request())
    tasks = asyncio.all_tasks()
    socket.requests[0].watch()
    assert asyncio.all_tasks() == tasks
    await socket.hang_up()
    assert socket.requests[0].stops == ["client_closed"]


async def test_a_hang_up_shows_after_the_end_of_a_large_body_has_paused_the_socket(socket):
    await socket.bring(head(f"content-length: {len(LARGE)}"))
    [request] = socket.requests
    reading = asyncio.create_task(request.receive())
    await settle()
    await socket.bring(LARGE)
    assert not (await reading)["more_body"] and socket.is_paused
    request.watch()
    await socket.hang_up()
    assert request.stops == ["client_closed"]


async def test_a_hang_up_shows_behind_a_body_that_the_route_does_not_read(socket):
    await socket.bring(head(f"content-length: {3 * len(LARGE)}"))
    socket.requests[0].watch()
    for _ in range(2):
        await socket.bring(LARGE)
    await socket.hang_up()
    assert socket.requests[0].stops == ["client_closed"]


@pytest.mark.parametrize("sent", [raw_request(), raw_request()[:-1]], ids=["whole", "in part"])
async def test_a_hang_up_before_the_watch_is_not_missed_and_a_watch_that_ended_hears_nothing(socket, sent):
    await socket.bring(sent)
    [request] = socket.requests
    stop_watching = request.watch()
    stop_watching()
    await socket.hang_up()
    assert not request.stops
    request.watch()
    await settle()
    assert request.stops == ["client_closed"]


async def test_a_client_that_hangs_up_after_its_response_has_not_left(socket):
    await socket.bring(raw_request())
    socket.requests[0].watch()
    await socket.requests[0].sink.respond(b"{}")
    await socket.hang_up()
    assert not socket.requests[0].stops


async def test_a_request_that_cleans_up_late_does_not_end_the_watch_of_the_next(socket):
    await socket.bring(raw_request())
    stop_watching = socket.requests[0].watch()
    await socket.requests[0].sink.respond(b"{}")
    await socket.bring(raw_request())
    socket.requests[1].watch()
    stop_watching()
    await socket.hang_up()
    assert [request.stops for request in socket.requests] == [[], ["client_closed"]]


@pytest.mark.parametrize("count", [1, 2, 3])
async def test_a_lost_connection_is_freed_with_the_requests_that_waited_on_it(socket, count):
    await socket.bring(raw_request() * count)
    socket.requests[0].watch()
    await socket.hang_up()
    assert [request.stops for request in socket.requests] == [["client_closed"]]
    gc.disable()
    try:
        protocol = weakref.ref(socket.protocol)
        del socket.protocol
        socket.may_end.set()
        await settle()
        assert protocol() is None
    finally:
        gc.enable()
