"""The delivered model, and the folder that holds it."""
