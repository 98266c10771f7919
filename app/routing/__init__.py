"""Which targets may answer a request, and in which order they are tried. It does no I/O."""
