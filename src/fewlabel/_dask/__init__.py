"""Tables that Dask spreads over many processes. Dask is imported only once it is needed."""
