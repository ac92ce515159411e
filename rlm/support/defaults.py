"""Defaults that adapt to the situation, where the same figure from the user is taken as it is."""


class Default(int):
    """Equal to the figure that the manual gives, yet known not to come from the user."""
