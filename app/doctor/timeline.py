"""One page that needs nothing else: the verdict, and a timeline of reads, events and output."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

import msgspec

from app.doctor.examination import Examination
from app.doctor.terminal import TITLES
from app.doctor.timing import bursts, content_silence
from app.doctor.verdict import Verdict

SCRIPTS = ("model.js", "lanes.js", "text.js", "controls.js")  # They share one scope, in this order.


def timeline_page(seen: Examination, verdict: Verdict) -> str:
    capture = seen.capture
    events = [*seen.events, *filter(None, [seen.refused])]
    stream = {
        "verdict": msgspec.to_builtins(verdict),
        "stop": {"start": seen.stop, "at": seen.stop_time} if verdict.error else None,
        "titles": TITLES,
        "body": b64encode(capture.body).decode(),
        "cuts": capture.cuts,
        "times": [at for at, _ in capture.reads],
        "events": [(e.start, e.end, e.kind, e.output if e.has_output or e.output else None) for e in events],
        "splits": seen.split_characters,
        "bursts": bursts(seen),
        "silence": content_silence(seen)._asdict(),
    }
    folder = files("app.doctor") / "page"
    style = (folder / "timeline.css").read_text("utf-8")
    script = "".join((folder / name).read_text("utf-8") for name in SCRIPTS)
    return Template((folder / "timeline.html").read_text("utf-8")).substitute(
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
        style=style,
        script=script,
        # Without a `<`, no text can end the element or open a comment.
        stream=json.dumps(stream, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
