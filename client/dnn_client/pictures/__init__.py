"""Reading pictures, and preparing them as a model needs."""
