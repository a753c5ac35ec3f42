"""Values and their validation, without I/O."""
