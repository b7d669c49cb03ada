"""gRPC and HTTP. A transport decodes a request, calls an operation and encodes its result."""
