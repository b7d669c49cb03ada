"""Shapley values, permutation importance and partial dependence."""
