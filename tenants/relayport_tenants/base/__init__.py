"""Infrastructure that all apps share. Nothing here knows a tenant."""
