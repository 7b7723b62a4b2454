"""The bundle's reductions on Dask, for predictions that outgrow one machine."""
