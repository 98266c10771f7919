"""The HTTP server: who may come in, within which limits, and how the process starts and stops."""
