"""A model, its data and rows, explained in this process. Nothing here knows a database or a worker."""
