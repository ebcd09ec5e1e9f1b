"""The similarity measure: local measures, retrieval, explanation and the file format."""
