"""Reads and checks a call's arguments."""
