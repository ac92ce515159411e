"""Requests to a person, and external actions that are never repeated by accident."""
