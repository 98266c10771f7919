"""Routes of OpenAI's API that are not translated: completions, audio, images, moderations and rerank.

`routes` has a row for each. `request` changes the model's name and nothing else. `reply` and `events` read
what comes back into an `answer`, and decide whether it is whole. The I/O is in app/relay/forwarding.py.
"""
