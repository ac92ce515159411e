"""`rerun`: runs the steps behind an answer again on other data."""
