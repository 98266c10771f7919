"""The APIs that clients speak. Each is a request reader and a writer (stage four), and no more."""

from app.apis.base import ClientApi
from app.apis.chat import ChatApi
from app.apis.messages import MESSAGES
from app.apis.responses import ResponsesApi

APIS: dict[str, ClientApi] = {
    "/v1/chat/completions": ChatApi(),
    "/v1/responses": ResponsesApi(),
    "/v1/messages": MESSAGES,
}
