"""A Django app whose tools make the mistakes that people ordinarily make."""
