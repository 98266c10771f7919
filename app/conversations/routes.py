"""The handlers for /v1/responses/ID. The id may be of a stored response, of a resumable one, or of both."""

from contextlib import nullcontext

from adapters.errors import GatewayError, RequestError
from adapters.json_values import Json, encode
from app.accounting.accounts import Accounts
from app.conversations import errors
from app.conversations.listing import Query, page_of
from app.conversations.loaded import Loaded
from app.conversations.storage import ClientsResponses, Storage
from app.offload import offload_if
from app.relay.job import Exchange
from app.resume import background
from app.resume.archive import Archive
from app.settings.root import Settings


class ResponseRoutes:
    def __init__(
        self, settings: Settings, storage: Storage | None, archive: Archive | None, accounts: Accounts | None
    ) -> None:
        """Each of the last three is None if its feature is off."""
        self._settings = settings
        self._storage = storage
        self._archive = archive
        self._accounts = accounts

    async def retrieve(self, exchange: Exchange, path: Json) -> None:
        """A background response is in the archive alone until it has ended, and so are its events."""
        is_stream, _ = background.read_query(exchange.url)
        responses = self._responses(exchange)
        if responses and not is_stream:
            if response := await responses.response(path["id"], self._loaded(exchange)):
                await responses.renew(path["id"])
                return await exchange.sink.respond(response)
        elif not self._archive:
            raise RequestError("Only a background response can be streamed again (`resume.keep`).", "stream")
        if not self._archive:
            raise errors.no_response()
        try:
            return await background.retrieve(self._archive, exchange, path)
        except GatewayError as error:
            if error.status == 404 and responses and not is_stream:
                raise errors.no_response() from None
            raise

    async def input_items(self, exchange: Exchange, path: Json) -> None:
        """It loads the whole conversation, so it is one of its client's open requests."""
        query, responses, accounts = Query(exchange.url), self._responses(exchange), self._accounts
        assert responses
        try:
            async with accounts.admit_early(exchange.caller, is_billed=False) if accounts else nullcontext():
                chain = await responses.chain(path["id"], self._loaded(exchange))
        except RequestError:
            raise errors.no_response() from None
        page = await offload_if(exchange.body.is_large(), lambda: encode(page_of(chain, query)))
        await exchange.sink.respond(page)

    async def delete(self, exchange: Exchange, path: Json) -> None:
        """The resumable answer is erased first.

        If it were still running, it could store the response afterwards.
        """
        responses = self._responses(exchange)
        had_answer = self._archive and await background.erase(self._archive, exchange, path["id"])
        had_response = responses and await responses.delete(path["id"])
        if not (had_answer or had_response):
            raise errors.no_response()
        await exchange.sink.respond(encode({"id": path["id"], "object": "response.deleted", "deleted": True}))

    def _responses(self, exchange: Exchange) -> ClientsResponses | None:
        if not self._storage:
            return None
        return ClientsResponses(self._storage, self._settings, exchange.caller)

    def _loaded(self, exchange: Exchange) -> Loaded:
        return Loaded(exchange.body, self._settings.server)
