"""Frozen pretrained encoders, which turn a photograph or a text into an embedding. They run in NumPy."""
