"""Predictions as a table in a file, beside any cells that are copied from the inputs."""
