"""How local similarities combine into one, and the formula that results."""
