"""Data behind a URL: in a bucket, on the web or in a database. Only a client reads these, and never a server."""
