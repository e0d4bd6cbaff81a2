"""What `relayport doctor` checks."""
