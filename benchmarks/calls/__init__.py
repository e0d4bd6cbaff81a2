"""Calls a second, beside the official SDK, FastMCP and pgbench. See docs/performance.md."""
