"""What makes an answer one to act on: thresholds, intervals and reasons."""
