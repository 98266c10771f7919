"""Turns the published weights into a model for each server. Ollama can do that without PyTorch."""

import re
import subprocess

from tests.live.servers import CACHE, GGUF, HERE, MODEL, Ollama


def run(*command, env=None):
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr[-2000:]}")


def main():
    with Ollama() as ollama:
        ollama.start()
        weights = (CACHE / "weights").resolve()  # Ollama takes no path with a symbolic link in it.
        (recipe := CACHE / "Modelfile").write_text(f"FROM {weights}\n{(HERE / 'Modelfile').read_text()}")
        run(ollama.program, "create", MODEL, "--file", recipe.resolve(), env=ollama.env)
        modelfile = ollama.http.post("/api/show", json={"model": MODEL}).json()["modelfile"]
    converted = re.search(r"^FROM (.+)", modelfile, re.MULTILINE)[1]
    unfinished = GGUF.with_suffix(".part")
    run(CACHE / "llama/bin/llama-quantize", converted, unfinished, "Q8_0", "1")
    unfinished.replace(GGUF)


if __name__ == "__main__":
    main()
