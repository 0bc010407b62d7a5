"""What ties a table's rows together: time columns, entity columns and duplicate rows."""
