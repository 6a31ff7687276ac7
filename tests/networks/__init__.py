"""A package, so that `networks` means this folder and not benchmarks/networks.py."""
