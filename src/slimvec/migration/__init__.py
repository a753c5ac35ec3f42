"""The lifecycle steps: shrink, copy, check, revert, finalize and unshrink."""
