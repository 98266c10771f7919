"""POST /v1/responses."""

from collections.abc import Mapping

from adapters.json_values import Json, without_nulls
from adapters.request import Request
from app.apis.base import NO_URL, ClientApi, Url, Writer
from app.apis.reading import checked
from app.apis.responses.handling import ONLY_SENT, Handling
from app.apis.responses.reader import read_request
from app.apis.responses.toolbox import Toolbox
from app.apis.responses.writer import ResponsesWriter


class ResponsesApi(ClientApi):
    routes = {"/responses": "answer"}

    def __init__(self, handling: Handling = ONLY_SENT) -> None:
        self.handling = handling

    def accept(
        self, body: Json, headers: Mapping[str, str], request_id: str, url: Url = NO_URL
    ) -> tuple[Request, Writer]:
        body, toolbox = without_nulls(body), Toolbox()
        if self.handling.is_background:  # Any reader may ask for its events, so it is always streamed.
            checked(body.get("stream", False), bool, "stream")
            body |= {"background": False, "stream": True}
        return read_request(body, toolbox), ResponsesWriter(request_id, body, toolbox.origins, self.handling)
