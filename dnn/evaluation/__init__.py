"""Metrics, curves, paired comparisons, decision thresholds and conformal intervals."""
