"""The real gateway, from its ASGI application to its HTTP parser, on a simulated clock and network.

loop      an event loop whose time jumps from timer to timer, and which breaks ties at random
network   upstreams that play scripts
client    a client that may be slow, or leave
world     those three around a gateway. Tests of single cases use it directly.
vendors   scripts that are drawn at random, with a note of the text that each holds
seeds     one seed's settings and requests, and the checks that every run must pass

`make simulate SEEDS=100000` runs more seeds than the tests do, and `make simulate FIRST=7 SEEDS=1` one again.
"""
