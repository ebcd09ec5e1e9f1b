"""Files as cases, queries and feedback that fit each other, for commands and domain folders."""
