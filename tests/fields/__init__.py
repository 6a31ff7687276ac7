"""A package, so that `fields` here does not mean benchmarks/fields.py."""
