"""The console over a large log. See docs/performance.md."""
