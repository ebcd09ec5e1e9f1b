"""Reading tables, and encoding each kind of attribute once, at the edge."""
