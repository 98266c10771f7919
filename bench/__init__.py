"""Four benchmarks: what a gateway costs (`cost`), what ssegate's features add to that (`features`), how its
cost grows with its input (`growth`), and how it fares while upstreams fail (`bad_hour`).

    client  ->  gateway  ->  upstream

The gateway has one core to itself. The clients and the scripted upstream share this process, on another.
Every answer is checked, after the clock has stopped, so dropping events cannot win.
"""
