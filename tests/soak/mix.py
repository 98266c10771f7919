"""What the soak's upstream does, and what the client must then get. A request's model names its case."""

import random
from dataclasses import dataclass

from tests.support.samples import DONE, anthropic_stream, chunk, typed
from tests.support.upstream import CUT, Script

# For each kind: its share of the requests, and the error that it must end in.
KINDS = {
    "whole": (40, None),
    "in_pieces": (10, None),
    "repaired": (5, None),
    "fails_once": (4, None),
    "cut": (8, "upstream_truncated"),
    "ends_early": (5, "upstream_truncated"),
    "garbage": (6, "upstream_malformed"),
    "html": (2, "upstream_malformed"),
    "stall": (2, "upstream_network_timeout"),
    "only_pings": (1, "upstream_content_timeout"),
    "client_leaves": (12, None),
    "client_leaves_at_once": (5, None),
}
PING = {"chat": b": ping\n\n", "claude": typed("ping")}


@dataclass
class Case:
    number: int

    def __post_init__(self):
        self._random = draw = random.Random(self.number)
        [self.kind] = draw.choices(list(KINDS), [share for share, _ in KINDS.values()])
        self.error = KINDS[self.kind][1]
        self.upstream = draw.choice(["chat", "claude"])
        self.is_streamed = self.kind == "client_leaves" or draw.random() < 0.8
        self.words = [f"{self.number}·{place}🌍 " for place in range(draw.randint(4, 30))]

    def script(self, is_retry):
        if self.upstream == "claude":
            whole = anthropic_stream(self.words)
        else:
            whole = b"".join(map(chunk, self.words)) + chunk(finish="stop") + DONE
        # Both lie before the last word: one between events, and one at any byte.
        between = whole.index(b"\n\n", whole.index(self._random.choice(self.words[:-1]).encode())) + 2
        anywhere = self._random.randrange(between)
        match self.kind:
            case "in_pieces":
                return Script([whole[:anywhere], 0.005, whole[anywhere:between], 0.005, whole[between:]])
            case "repaired":
                return Script([whole.replace(b"\n\n", b"\n")])
            case "fails_once" if not is_retry:
                return Script([b"busy"], 503)
            case "cut":
                return Script([whole[:anywhere], CUT])
            case "ends_early":
                return Script([whole[:between]])
            case "garbage":
                return Script([whole[:between], b'data: {"a": \xff\x00 ]\n\n', whole[between:]])
            case "html":
                return Script([b"<html>Bad gateway</html>"], headers={"content-type": "text/html"})
            case "stall" | "client_leaves":
                return Script([whole[:between], 600])
            case "only_pings":
                return Script([whole[:between], *[PING[self.upstream], 0.2] * 3000])
            case "client_leaves_at_once":
                return Script([600])
        return Script([whole])
