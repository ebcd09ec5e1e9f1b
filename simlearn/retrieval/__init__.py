"""Exact retrieval of the most similar cases."""
