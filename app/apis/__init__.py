"""The APIs that clients speak. Each is its routes, a request reader and a writer."""

from app.apis.base import ClientApi
from app.apis.chat import ChatApi
from app.apis.gemini import GeminiApi
from app.apis.messages import MessagesApi
from app.apis.responses import ResponsesApi

# Where several have the same route, a request without a telltale header goes to the first.
CLIENT_APIS: tuple[ClientApi, ...] = (ChatApi(), ResponsesApi(), MessagesApi(), GeminiApi())

# By the path of each route that asks for an answer.
APIS = {
    api.prefixes[0] + path: api
    for api in CLIENT_APIS
    for path, purpose in api.routes.items()
    if purpose == "answer"
}
