"""The genome, its operators and priors, and the loop that evolves it."""
