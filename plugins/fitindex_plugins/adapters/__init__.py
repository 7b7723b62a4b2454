"""Adapters for other libraries. None imports the library whose models it recognises."""
