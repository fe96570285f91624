"""The results database. The only package that uses SQLAlchemy."""
