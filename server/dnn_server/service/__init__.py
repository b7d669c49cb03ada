"""The service's rules, which know no transport. A handler takes a request and its caller's role."""
