"""A small ERP, to show what toolsets look like. It has no privileges of its own."""
