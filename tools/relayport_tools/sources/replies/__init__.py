"""What an upstream's reply says."""
