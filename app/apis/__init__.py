"""The APIs that clients speak. Each is a request reader and a writer (stage four), and no more."""

from app.apis import chat, responses
from app.apis.base import ClientApi

APIS: dict[str, ClientApi] = {"/v1/chat/completions": chat.accept, "/v1/responses": responses.accept}
