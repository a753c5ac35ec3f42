"""The linear algebra that turns vectors into codes."""
