"""The handlers for resumable requests, and for GET and cancel of a background response."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from adapters.errors import GatewayError
from adapters.json_values import Json
from app.apis.base import MAX_MODEL_LENGTH, ClientApi, checked
from app.apis.responses import ResponsesApi
from app.errors import as_error, shutting_down
from app.relay.exchange import Exchange
from app.resume import errors, responses
from app.resume.archive import Archive
from app.resume.cursor import Cursor
from app.resume.frames import EventId, Splitter
from app.resume.head import Head, head_for, owner_of
from app.resume.reader import Reader, while_connected
from app.resume.sink import StoringSink
from app.resume.transcript import Transcript
from app.settings.root import Settings

# The plain handler: it reads and admits a request, and returns the work that answers it.
Generate = Callable[[ClientApi, Exchange, Json], Awaitable[None]]

STORED_RESPONSES = responses.StoredResponsesApi()
