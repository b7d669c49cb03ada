"""What the service does. An operation takes a request and the role of its caller, and returns its result."""
