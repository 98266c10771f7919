"""The one loop that owns sockets, clocks and retries. It knows no vendor's name."""
