"""Domains, overfitting studies and batch runs."""
