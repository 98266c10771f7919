"""Who may use /admin: whoever shows the admin key, or the cookie that signing in with it has set.

The cookie is the time at which it ends, signed with the admin key. So it holds on every replica, also while
the store is down, and ends when the key changes.
"""

import hashlib
import hmac
import secrets
from time import time

from starlette.requests import Request
from starlette.responses import Response

from adapters.errors import GatewayError
from app.admin.throttle import Throttle

COOKIE = "ssegate_admin"
SESSION = 12 * 3600
MAX_KNOWN_SESSIONS = 1000
UNGUESSABLE = 32  # Characters. So long a key cannot be guessed, so the right one is never throttled.


class AdminAccess:
    def __init__(self, admin_key: str, throttle: Throttle) -> None:
        self._secret = hashlib.sha256(admin_key.encode()).digest()
        self._is_unguessable = len(admin_key) >= UNGUESSABLE
        self._throttle = throttle
        # Known cookies are never throttled, so the operator stays signed in while someone else guesses.
        self._known_sessions: set[str] = set()

    def admit(self, request: Request) -> None:
        """Raises a 401, 403 or 429."""
        if bearer_of(request) or COOKIE not in request.cookies:
            self.admit_with_key(request)
        else:
            self._check_cookie(address_of(request), request.cookies[COOKIE])
            if request.method not in ("GET", "HEAD"):
                refuse_other_sites(request)

    def admit_with_key(self, request: Request) -> None:
        if not (key := bearer_of(request)):
            raise _unauthorized("Send the admin key as `Authorization: Bearer KEY`.")
        is_right = hmac.compare_digest(hashlib.sha256(key.encode()).digest(), self._secret)
        self._count_guess(address_of(request), key, is_right)
        if not is_right:
            raise _unauthorized("That is not the admin key.")

    def begin_session(self, request: Request, response: Response) -> None:
        session = f"{int(time()) + SESSION}.{secrets.token_hex(8)}"
        self._remember(cookie := f"{session}.{self._signature(session)}")
        # TLS ends at a proxy, so only the browser or the proxy can say that there is any.
        schemes = (request.headers.get(name, "") for name in ("origin", "x-forwarded-proto"))
        is_secure = any(scheme.startswith("https") for scheme in schemes)
        # Lax lets a link to a request work from a chat. No GET changes anything.
        response.set_cookie(
            COOKIE, cookie, SESSION, path="/admin", secure=is_secure, httponly=True, samesite="lax"
        )

    def _check_cookie(self, address: str, cookie: str) -> None:
        ended = _unauthorized("The session has ended. Sign in again.")
        ends, (session, _, signature) = cookie.partition(".")[0], cookie.rpartition(".")
        if not (cookie.isascii() and ends.isdecimal() and len(ends) <= 12 and int(ends) > time()):
            raise ended
        if cookie not in self._known_sessions:
            is_right = hmac.compare_digest(signature, self._signature(session))
            self._count_guess(address, cookie, is_right)  # A cookie can be made from a guess, and so test it.
            if not is_right:
                raise ended
            self._remember(cookie)

    def _count_guess(self, address: str, guess: str, is_right: bool) -> None:
        """Raises a 429 after too many wrong ones. If the key is short it does so for the right one too."""
        if not (is_right and self._is_unguessable):
            self._throttle.check(address)
        if not is_right:
            self._throttle.note_wrong(address, guess)

    def _remember(self, cookie: str) -> None:
        if len(self._known_sessions) >= MAX_KNOWN_SESSIONS:
            self._known_sessions.clear()
        self._known_sessions.add(cookie)

    def _signature(self, session: str) -> str:
        return hmac.new(self._secret, f"ssegate console {session}".encode(), "sha256").hexdigest()


def end_session(response: Response) -> None:
    response.delete_cookie(COOKIE, path="/admin", httponly=True)


def bearer_of(request: Request) -> str:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def refuse_other_sites(request: Request) -> None:
    """SameSite is not enough, since it also sends the cookie for a page on a neighbouring host or port."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_own = site == "same-origin"
    else:  # Browsers send that header only over TLS and to loopback.
        host = headers.get("origin", "").partition("://")[2]
        is_own = bool(host) and host in (headers.get("host"), headers.get("x-forwarded-host"))
    if not is_own:
        message = (
            "Only the console's own page can act with its cookie. A proxy must pass the `Host` header on."
        )
        raise GatewayError(403, "origin_not_allowed", message)


def _unauthorized(message: str) -> GatewayError:
    return GatewayError(401, "invalid_admin_key", message, headers={"www-authenticate": "Bearer"})
