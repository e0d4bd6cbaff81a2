"""What a person does after a write was cut off or a database was restored."""
