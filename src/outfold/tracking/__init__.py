"""Only the loader that stored `MLmodel` files name. MLflow's adapter is in `adapters`."""
