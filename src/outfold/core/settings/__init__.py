"""Settings: each stage's in the module of its area, each flow's in `runs`. They need no numpy."""
