"""The processes in which a model runs: local ones, or those of a Dask cluster."""
