"""One request's life: its attempts, timeouts, hedges and backpressure.

scheduler   decides which attempt runs, which one writes, and when to give up. It does no I/O.
relay       carries those decisions out, with tasks and a timer.
job         what is asked for: a generation, embeddings or a count of tokens.
attempt     one request to one target, with its deadlines and whatever it has not yet sent on.
sink        the response to the client.
"""
