"""What `migrate` does before and after the migrations."""
