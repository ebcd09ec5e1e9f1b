"""Scoring whole populations: placements, compiled kernels, objectives and evaluators."""
