"""Ways to fill gaps that are learnt on training rows and kept in a model."""
