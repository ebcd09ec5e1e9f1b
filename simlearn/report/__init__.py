"""The HTML report on a measure or a model."""
