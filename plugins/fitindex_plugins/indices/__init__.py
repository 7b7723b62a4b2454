"""One index a file. Each has its own entry point."""
