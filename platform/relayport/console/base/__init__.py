"""What the console's pages are built from."""
