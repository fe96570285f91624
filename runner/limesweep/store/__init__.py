"""The results database. This is the only package that uses SQLAlchemy.

A function whose first parameter is `connection` runs inside a transaction that its caller has begun. Call
it as `database.read(function, ...)` or `database.write(function, ...)`, which supply the connection.
"""
