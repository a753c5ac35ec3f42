"""Rewrites an application's nearest-neighbor statements into two-pass searches."""
