"""Says what each operation does: in its name, its title and the opening of its description."""
