"""Point-level data: ids, filters, codes, scrolling and code repair."""
