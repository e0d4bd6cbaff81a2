"""From an API document and an admin's choices to stored tools."""
