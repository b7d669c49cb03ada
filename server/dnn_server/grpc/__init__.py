"""The gRPC door. It parses, authenticates and serialises, and leaves the rest to the service."""
