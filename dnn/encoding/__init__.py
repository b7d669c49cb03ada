"""A codec for each type of input and of target: typed columns to the network's numbers, and back."""
