"""A measure as pictures: a figure, and cards of HTML for notebooks and pages."""
