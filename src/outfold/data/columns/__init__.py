"""From a column of cells to typed values: one module for each type."""
