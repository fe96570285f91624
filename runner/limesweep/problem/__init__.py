"""A prepared model and its rows, and how they are explained. Nothing here knows a database or a worker."""
