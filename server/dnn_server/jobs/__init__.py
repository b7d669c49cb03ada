"""Training jobs: admitted, stored, queued, run and published."""
