"""What the adapters share when they build a request."""
