"""The HTTP door, and the page that uses it."""
