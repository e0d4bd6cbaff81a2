"""Event delivery on real processes. See docs/performance.md."""
