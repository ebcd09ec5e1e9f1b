"""What a teacher says about cases, and what to ask next."""
