"""The kinds of attribute, and the schema that encodes a table once, at the edge."""
