"""Answers that outlive their client's connection.

    relay -> StoringSink -> Transcript -> Saver -> store
                                |                    |
                                +----> Cursor <-- Poller
                                          |
                                        Reader -> a client

The first request runs the relay to the answer's end, whether or not its client stays, so the answer is
counted, charged and logged once. Every client, the first too, is a reader. On the worker that is writing, it
gets each event from the transcript at once; on any other, it polls the store.

The body is encrypted (`records`) under a secret that only the client can show again (`head`).

`handlers` is the way in, and `archive` is what a worker keeps between requests.
"""
