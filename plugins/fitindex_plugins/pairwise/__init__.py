"""Tests between two models."""
