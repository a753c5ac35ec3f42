"""Renders the results of `tune` as text tables, charts and HTML."""
