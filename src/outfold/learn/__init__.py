"""From typed rows to a fitted ensemble and its score. Whatever learns, learns inside the fold."""
