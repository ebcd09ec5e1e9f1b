"""From a user's cases and feedback, or labels, to a learned measure."""
