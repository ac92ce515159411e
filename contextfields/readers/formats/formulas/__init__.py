"""Formulas whose saved results cannot be taken as they are: computed where that is sure, and else null."""
