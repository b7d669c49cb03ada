"""A server as operating-system processes."""
