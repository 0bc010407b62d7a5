"""Related tables: point-in-time joins and aggregate features, computed by DuckDB."""
