"""The built-in worlds. Each package exports WORLD, and is found through an entry point as any other would be."""
