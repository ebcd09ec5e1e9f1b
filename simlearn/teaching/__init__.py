"""Choosing what to ask a teacher, and keeping the answers."""
