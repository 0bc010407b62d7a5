"""Which rows drive the fit, which look wrong, and whether a simple model has the right form."""
