"""What the readers of all three formats share."""
