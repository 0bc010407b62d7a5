"""Plots as inline SVG: a millisecond each, sharp at any size, and their text stays text."""
