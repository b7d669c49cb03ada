"""What turns raw inputs and targets into the network's numbers, and its outputs back."""
