"""What every app stands on. Nothing here knows a tenant."""
