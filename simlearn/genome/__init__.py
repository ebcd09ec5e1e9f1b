"""Which genes a measure has, which values are plausible for them, and where they start."""
