"""What a tool is, and the ways to write one."""
