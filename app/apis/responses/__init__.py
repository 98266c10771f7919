"""POST /v1/responses, with nothing stored."""

from adapters.json_values import Json, without_nulls
from adapters.request import Request
from app.apis.base import Writer
from app.apis.responses.reader import read_request
from app.apis.responses.toolbox import Toolbox
from app.apis.responses.writer import ResponsesWriter


def accept(body: Json, request_id: str) -> tuple[Request, Writer]:
    body, toolbox = without_nulls(body), Toolbox()
    return read_request(body, toolbox), ResponsesWriter(request_id, body, toolbox.origins)
