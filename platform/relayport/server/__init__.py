"""The stand-alone web server."""
