"""What makes an answer one to act on: thresholds, intervals, reasons and drift."""
