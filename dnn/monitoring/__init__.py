"""Histograms, drift and range checks."""
