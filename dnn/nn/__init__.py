"""The maths: networks, activations, losses, gradients and update rules."""
