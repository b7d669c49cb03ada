"""The HTTP transport, and the page that uses it."""
