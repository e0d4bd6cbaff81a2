"""Gets stored events to their endpoints."""
