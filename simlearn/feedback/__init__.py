"""What a teacher says about cases."""
