"""Other packages' interfaces, so that a script moves to Gibbous by changing its import."""
