"""The OpenAPI description of the admin API. A key's fields come from the models that check them."""

from functools import cache
from importlib.metadata import version

from adapters.json_values import Json
from app.admin.query import DEFAULT_LIMIT, MAX_LIMIT
from app.keys.fields import STATES, NewKey, Terms

TEXT, FLAG, COUNT, DOLLARS = ({"type": kind} for kind in ("string", "boolean", "integer", "number"))
TIME = TEXT | {"format": "date-time"}


def _or_null(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def _object(properties: Json, *optional: str) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": [n for n in properties if n not in optional],
    }


def _named(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _parameter(name: str, description: str, schema: Json = TEXT) -> Json:
    return {"name": name, "in": "query", "description": description, "schema": schema}


def _operation(name: str, summary: str, status: int, schema: Json | None, **more: object) -> Json:
    responses = {
        str(status): {"description": "Done.", **(_content(schema) if schema else {})},
        "default": {"description": "An error, in OpenAI's shape.", **_content(_named("Error"))},
    }
    return {"operationId": name, "summary": summary, "responses": responses, **more}


def _listing(name: str, summary: str, row: str, *filters: Json) -> Json:
    limit = COUNT | {"minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT}
    paging = _parameter("limit", "The most rows.", limit), _parameter("after", "The last page's `next`.")
    page = _object({"data": {"type": "array", "items": _named(row)}, "next": _or_null(TEXT)})
    return _operation(name, summary, 200, page, parameters=[*filters, *paging])


def _schemas() -> Json:
    new_key, terms = NewKey.model_json_schema(), Terms.model_json_schema()
    for schema in (new_key, terms):
        schema["properties"]["budget_period"] = _or_null(schema["properties"]["budget_period"])
    key = {"id": TEXT, "client": TEXT, "name": TEXT, "created_at": TIME, **terms["properties"]}
    key |= {"revoked": FLAG, "revoked_at": _or_null(TIME), "spent_usd": _or_null(DOLLARS)}
    secret = TEXT | {"description": "The secret, shown only this once. A key from a digest has none."}
    groups = dict.fromkeys(("client", "key", "user", "tag", "model", "day"), _or_null(TEXT))
    tokens = [f"{kind}_tokens" for kind in ("prompt", "completion", "cache_read", "cache_write", "reasoning")]
    usage = {"period": TEXT, **groups, **dict.fromkeys(("requests", "failed_requests", *tokens), COUNT)}
    usage |= {"spent_usd": _or_null(DOLLARS), "estimated_usd": DOLLARS, "unpriced_attempts": COUNT}
    line = {
        "time": TIME,
        "request_id": TEXT,
        "route": TEXT,
        "duration": {"type": "number"},
        "attempts": COUNT,
    }
    error = {"message": TEXT, "type": TEXT, "param": _or_null(TEXT), "code": _or_null(TEXT)}
    return {
        "NewKey": new_key,
        "Terms": terms,
        "Key": _object(key),
        "IssuedKey": _object(key | {"key": secret}, "key"),
        "Usage": _object(usage, *groups),
        "Request": _object(line) | {"description": "The request's log line, with all its other fields."},
        "Error": _object({"error": _object(error)}),
    }


def _paths() -> Json:
    key = _named("Key")
    new_key, terms = ({"required": True, **_content(_named(name))} for name in ("NewKey", "Terms"))
    key_filters = (
        _parameter("client", "Only this client's keys."),
        _parameter("search", "A part of the name, in any case, or a whole id."),
        _parameter("state", "Only keys in this state.", {"enum": list(STATES)}),
    )
    usage_filters = (
        _parameter("period", "This `month`, `week` or `day`, or one such as 2026-03 or 2026-03-14, in UTC."),
        _parameter("by", "Any of `client,key,user,tag,model,day`. The default is `client,model`."),
    )
    request_filters = (
        _parameter("request_id", "The gateway's id, the client's or the vendor's."),
        *(
            _parameter(name, f"The log line's `{name}`.")
            for name in ("client", "key", "model", "upstream", "error")
        ),
        _parameter("tried", "An upstream that any attempt went to."),
        _parameter("failed", "Whether it has an `error`.", FLAG),
    )
    return {
        "/keys": {
            "post": _operation("issueKey", "Issue a key", 201, _named("IssuedKey"), requestBody=new_key),
            "get": _listing("listKeys", "List keys, the newest first", "Key", *key_filters),
        },
        "/keys/{id}": {
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": TEXT}],
            "get": _operation("getKey", "Get a key", 200, key),
            "patch": _operation(
                "changeKey", "Change a key. Null removes a term", 200, key, requestBody=terms
            ),
            "delete": _operation("revokeKey", "Revoke a key for good", 200, key),
        },
        "/usage": {"get": _listing("listUsage", "Report spend", "Usage", *usage_filters)},
        "/requests": {
            "get": _listing("listRequests", "List the latest requests", "Request", *request_filters)
        },
        "/sign-in": {
            "post": _operation("signIn", "Set the console's cookie", 204, None, security=[{"key": []}])
        },
        "/sign-out": {"post": _operation("signOut", "Clear the console's cookie", 204, None, security=[])},
        "/openapi.json": {"get": _operation("describe", "Get this description", 200, {"type": "object"})},
    }


@cache
def description() -> Json:
    ways_in = {
        "key": {"type": "http", "scheme": "bearer", "description": "`server.admin_key`"},
        "session": {"type": "apiKey", "in": "cookie", "name": "ssegate_admin"},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "ssegate admin API", "version": version("ssegate")},
        "servers": [{"url": "/admin/api"}],
        "security": [{name: []} for name in ways_in],
        "paths": _paths(),
        "components": {"schemas": _schemas(), "securitySchemes": ways_in},
    }
