"""`simlearn serve`: retrieval over HTTP, and the page on which an expert teaches."""
