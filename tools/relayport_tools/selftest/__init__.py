"""Tests any `orgrelay-connector/1` connector over HTTP. Start at `run.run_selftest`."""
