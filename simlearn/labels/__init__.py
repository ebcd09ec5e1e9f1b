"""Learning from labels: cases that vote, and the adaptation of their solutions."""
