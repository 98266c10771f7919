"""Walks a body of any framing, broken or not, and lets through only what it knows for structure."""

import re
from collections.abc import Callable

from app.capture.masks import CUT_LITERAL, mask_around, mask_string
from app.capture.values import Scope, Values, mask_message
from app.framing.json_scanner import MAX_DEPTH

_FRAMING = re.compile(
    rb"\s++|\A\xef\xbb\xbf|\[DONE\]|(?i:data|error):|retry: ?\d++"
    rb"|event:[ \t]*+[\w.-]{0,64}?(?=[ \t]*+(?:[\r\n]|data:|\Z))"
)
_OTHER_LINE = re.compile(rb"(?:(id|event|retry)(?=:)|([\w.-]*+))([!-~ ]?)([^\r\n]*+)")
_TOKEN = re.compile(
    rb"(?<=[\r\n])(?:(?P<prefix>data:)|(?P<field>(?:id|event|retry)?:))"
    rb"|(?P<space>\s++)|(?P<mark>[:,])|(?P<opening>[{\[])|(?P<closing>[}\]])"
    rb'|"(?P<string>(?:[^"\\]++|\\.?)*+)(?:"(?P<colon>(?=\s*:))?)?'
    rb"|(?P<number>-?\d[\d.eE+-]*+)"
    rb"|(?P<word>true|false|null|NaN|-?Infinity|%b)" % CUT_LITERAL,
    re.DOTALL,
)
_NEXT_EVENT = re.compile(rb"(?<=[\r\n])(?:data|event):|\Z")
_BRACKETS = re.compile(rb'([{}\[\]]|(?<!\\)")')


class Masker:
    def __init__(self, body: bytes, pause: Callable[[], object]) -> None:
        """`pause` is called after each event."""
        self.masked = bytearray(len(body))  # Zeros, so that a byte which is missed gives nothing away.
        self._body = body
        self._pause = pause
        self._values = Values(body, self.masked)

    def mask(self, at: int, end: int) -> None:
        while at < end:
            if framing := _FRAMING.match(self._body, at, end):
                at = self._put(at, framing[0])
            elif self._body[at] in b"{[":
                at = self._mask_json(at, end)
                self._values.end_event()
            else:
                at = self._mask_line(at, end)

    def close(self) -> None:
        self._values.end_body()

    def _mask_line(self, at: int, end: int) -> int:
        """Its first word, and what follows that, decide whether SSE takes it for a field."""
        line = _OTHER_LINE.match(self._body, at, end)
        assert line
        known, word, after, _ = line.groups(b"")
        masked = bytearray(mask_message(line[0]))
        masked[: len(known)] = known
        if after:
            masked[len(known + word)] = after[0] if after in b": <" else ord("*")
        return self._put(at, masked)

    def _mask_json(self, at: int, end: int) -> int:
        scope: Scope | None = None
        depth, previous = 0, b"["
        while at < end and (token := _TOKEN.match(self._body, at, end)):
            kind = "string" if token.lastgroup == "colon" else token.lastgroup
            if kind == "field":
                at = self._mask_line(at, end)
                continue
            if kind == "opening" and previous in b"[,:" and depth < MAX_DEPTH:
                scope, depth = Scope(scope, is_object=token[0] == b"{"), depth + 1
            elif kind == "closing" and scope:
                if scope is scope.event:
                    self._values.end_event()
                    self._pause()
                scope, depth = scope.parent, depth - 1
            elif kind not in ("space", "prefix", "mark") and not (
                scope and self._take(scope, token, previous)
            ):
                break
            at = token.end() if kind in ("string", "number") else self._put(at, token[0])
            if not scope:
                return at
            if kind not in ("space", "prefix"):
                previous = token[0][:1]
        return self._mask_broken(at, end)

    def _take(self, scope: Scope, token: re.Match[bytes], previous: bytes) -> bool:
        """Whether a key or value can stand here. If not, what looks like structure may be prose."""
        if scope.is_object and previous in b"{,":
            if token["colon"] is None:
                return False
            self._values.key(scope, *token.span("string"))
        elif previous not in b"[,:" or token["opening"]:
            return False
        elif token["number"]:
            self._values.number(scope, *token.span())
        elif not token["word"]:
            self._values.string(scope, *token.span("string"))
        if token["string"] is not None:
            self._put(token.start(), b'"')
            self._put(token.end("string"), self._body[token.end("string") : token.end()])
        return True

    def _mask_broken(self, at: int, end: int) -> int:
        stop = _NEXT_EVENT.search(self._body, at, end)
        assert stop
        return self._put(at, mask_around(_BRACKETS, self._body[at : stop.start()], mask_string))

    def _put(self, at: int, piece: bytes | bytearray) -> int:
        self.masked[at : at + len(piece)] = piece
        return at + len(piece)
