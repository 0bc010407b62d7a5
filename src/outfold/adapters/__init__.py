"""The one importer of each service: MLflow, Great Expectations, Prefect's server and Dask."""
