"""Has a release store resumable answers, and keeps its SQLite file as text, with what its client got.

python -m tests.released.record_answers RELEASE/.venv/bin/ssegate tests/released/NAME
"""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.resume.asking import RESPONSES, Question, resuming_gateway
from tests.support import gateway as process
from tests.support.samples import chat_stream
from tests.support.stores import Sqlite
from tests.support.upstream import Upstream

QUESTIONS = {"chat": Question(key="a-key"), "background": Question(RESPONSES, key="", background=True)}


def record(folder):
    with tempfile.TemporaryDirectory() as temporary, Upstream() as upstream:
        store = Sqlite(Path(temporary))
        upstream.play(chat_stream(["Hel", "lo"]))
        with resuming_gateway(upstream, store.toml) as gateway:
            got = {name: question.ask(gateway).text for name, question in QUESTIONS.items()}
        with closing(sqlite3.connect(store.path)) as database:
            database.execute("UPDATE answers SET expires = 1e12")
            names = ("application_id", "user_version")
            marks = [f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};" for name in names]
            (folder / "answers.sql").write_text("\n".join([*marks, *database.iterdump(), ""]))
    (folder / "answers.json").write_text(json.dumps(got, indent=1) + "\n")


if __name__ == "__main__":
    process.COMMAND = sys.argv[1]
    record(Path(sys.argv[2]))
