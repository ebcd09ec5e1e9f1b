"""A measure as one SQL expression, for SQLite, DuckDB and PostgreSQL."""

from simlearn.exchange.sql.similarity import similarity_sql

__all__ = ["similarity_sql"]
