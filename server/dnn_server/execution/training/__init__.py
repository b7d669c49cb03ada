"""Training runs, and the worker processes that do them on this machine."""
