"""Reaching a database, and keeping its schema and views up to date."""
