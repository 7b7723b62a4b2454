"""Plugins: the hook specifications, the decorators, discovery and the registry."""
