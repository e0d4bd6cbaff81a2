"""Sign-in for staff, on django-allauth. A host project with its own sign-in leaves this app out."""
