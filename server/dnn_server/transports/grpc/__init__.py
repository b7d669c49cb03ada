"""The gRPC transport. It parses, authenticates and serialises, and leaves the rest to the service."""
