"""Statistics about a table or a model. Each returns frozen results and their findings."""
