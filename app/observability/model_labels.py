"""Bounds the model names in metrics, whatever clients send."""

import json
from pathlib import Path

MAX_MODELS = 100
MAX_LENGTH = 100
OTHER = "other"


class ModelLabels:
    def __init__(self, shared: Path | None = None) -> None:
        """Workers note their names in the `shared` file, so that the bound holds for all of them together."""
        self._names: set[str] = set()
        self._shared = shared

    def label(self, model: str, has_answered: bool) -> str:
        """Only a model that has answered gets a place, so that typing errors do not use the places up."""
        model = model[:MAX_LENGTH]
        if model not in self._names and has_answered and len(self._names) < MAX_MODELS:
            self._admit(model)
        return model if model in self._names else OTHER

    def _admit(self, model: str) -> None:
        if not self._shared:
            self._names.add(model)
            return
        with self._shared.open("a+") as file:
            print(json.dumps(model), file=file, flush=True)
            file.seek(0)
            names = dict.fromkeys(json.loads(line) for line in file if line.endswith("\n"))
        self._names = set(list(names)[:MAX_MODELS])
