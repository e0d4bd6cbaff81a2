"""Proves any `orgrelay-connector/1` connector from the outside. Start at `run.run_selftest`."""
