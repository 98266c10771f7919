"""What a gateway costs (`cost`), and how ssegate's cost grows with its input (`growth`).

    client  ->  gateway  ->  upstream

The gateway has one core to itself. The clients and the scripted upstream share this process, on another.
Every answer is checked, after the clock has stopped, so dropping events cannot win.
"""
