"""What a vendor's own Django project needs of us: system checks, logging and `new`."""
