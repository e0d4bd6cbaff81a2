"""A sample help desk, written as if Relayport did not exist, and its toolsets."""

# The ids of the tickets that tests begin with; lower than any that they create.
OURS, THEIRS = -7, -8
