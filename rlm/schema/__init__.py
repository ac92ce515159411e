"""Checks values against declared types, and words those types for a model."""
