"""Turns an API document and an admin's choices into stored tools."""
