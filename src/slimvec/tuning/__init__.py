"""Plan selection and recall measurement."""
