"""A codec for each kind of input and of target: typed columns to the network's numbers, and back."""
