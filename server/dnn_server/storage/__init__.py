"""Where things are kept: the blob store, the registry and the job queue. Nothing else builds a path or SQL."""
