"""The read-only view of one model's predictions that every index computes on."""
