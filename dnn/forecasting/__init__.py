"""Time series: their frequency, their history as an array, and what a window of one says about a later period."""
