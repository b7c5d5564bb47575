"""Sources that come in typed parts: Parquet files and folders, and Dask frames."""
