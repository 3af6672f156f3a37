"""Database tables, the queries on them, and settings."""
