"""Hyper-parameter sweeps: a job that runs many trials and publishes the winner."""
