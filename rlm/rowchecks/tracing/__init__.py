"""Follows the values that a cell computes, and gives each a trace."""
