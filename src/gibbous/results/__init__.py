"""The draws of a run, and what can be said of them."""
