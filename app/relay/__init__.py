"""One request's life: attempts, timeouts, hedges and backpressure. It knows no vendor's name."""
