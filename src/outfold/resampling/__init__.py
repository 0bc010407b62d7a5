"""Ways to hold rows out: at random, by group, forward in time, and by area."""
