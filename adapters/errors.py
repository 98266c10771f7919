"""Every failure that a client can be shown.

GatewayError              has a status and OpenAI's four error fields
├── RequestError          the request is wrong, or this vendor cannot take it
└── UpstreamError         an upstream failed
    └── VendorError       and said why itself (see `vendor_errors`)
"""

from collections.abc import Mapping
from typing import NamedTuple

from adapters.json_values import Json

KINDS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
# What reading raises when well-formed JSON has the wrong shape.
WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


class GatewayError(Exception):
    details: Json | None = None  # Claude's `error.details`, by which its SDK tells one error from another.

    def __init__(
        self,
        status: int,
        code: str | None,
        message: str,
        *,
        kind: str | None = None,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.kind = kind or KINDS.get(status) or ("invalid_request_error" if status < 500 else "server_error")
        self.param = param
        self.headers = dict(headers or {})

    @property
    def label(self) -> str:
        """The class of error, for logs and metrics: one of a fixed set, never an upstream's text."""
        return self.code or f"http_{self.status}"

    def fields(self) -> Json:
        return {"message": self.message, "type": self.kind, "param": self.param, "code": self.code}

    @property
    def may_pass(self) -> bool:
        """Whether the client does well to send the same request again."""
        return self.status == 503

    def for_last_frame(self) -> "GatewayError":
        """This error, for a stream whose status has been sent, and so cannot tell a client to ask again.

        Clients then retry on the type `server_error` or, like OpenCode, on the words "Try your request
        again".
        """
        if not self.may_pass:
            return self
        kind = "server_error" if self.kind == "upstream_error" else self.kind
        message = f"{self.message.rstrip('. ')}. Try your request again."
        late = GatewayError(self.status, self.code, message, kind=kind, param=self.param)
        late.details = self.details
        return late


class RequestError(GatewayError):
    def __init__(self, message: str, param: str | None = None, code: str = "invalid_request") -> None:
        super().__init__(400, code, message, param=param)


def unsupported(param: str, vendor: str, what: str | None = None, advice: str = "") -> RequestError:
    """For a field that changes the answer's meaning and that this vendor has no form for."""
    message = f"{vendor} does not support {what or f'`{param}`'}. {advice}".strip()
    return RequestError(message, param, "unsupported_parameter")


class UpstreamError(GatewayError):
    transient = False  # Whether the same request may work if it is sent again.
    blames_request = False  # The fault is this request's, so it says nothing of the target's health.
    blames_model = False  # The target works, and its model wrote a bad answer. That is no failure of health.
    ends_tries = False  # Any other target would find the same fault, so none is asked.

    @property
    def may_pass(self) -> bool:
        return self.transient


def upstream_error(code: str, message: str, *, status: int = 502, transient: bool = False) -> UpstreamError:
    error = UpstreamError(status, code, message, kind="upstream_error")
    error.transient = transient
    return error


def bad_answer(code: str, message: str) -> UpstreamError:
    """For a stream that is sound, and holds an answer that is not. Another try may give a better one."""
    error = upstream_error(code, message, transient=True)
    error.blames_model = True
    return error


def malformed(message: str) -> UpstreamError:
    return upstream_error("upstream_malformed", message)


def past_limit(code: str, message: str) -> UpstreamError:
    """For a reply that is larger than the gateway takes. Any client can ask for one."""
    error = upstream_error(code, message)
    error.blames_request = True
    return error


def too_large(limit: int) -> UpstreamError:
    return past_limit("upstream_response_too_large", f"the reply is larger than {limit} bytes")


def truncated(message: str) -> UpstreamError:
    return upstream_error("upstream_truncated", message, transient=True)


class Complaint(NamedTuple):
    """One fault that a vendor found. It is not redacted, so it must never be shown or logged."""

    text: str
    path: str = ""  # The field at fault, where the error names it apart from the text.
    code: str = ""


class VendorError(UpstreamError):
    is_out_of_quota = False  # A 429 that waiting will not cure, unless a Retry-After header says so.
    complaints: tuple[Complaint, ...] = ()

    @property
    def label(self) -> str:
        return f"upstream_http_{self.status}"
