"""Groups of rows: finding them, testing that they are real, and placing new rows."""
