"""What the tests share: sample streams, the pipeline without sockets, and real processes on loopback."""
