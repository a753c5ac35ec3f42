"""Collection-level data: metadata, index settings, stored transforms, sizes and the layout cache."""
