"""The wire contract that the server and the client share."""
