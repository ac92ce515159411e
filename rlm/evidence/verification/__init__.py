"""`verify`: runs the steps again on the same data, and says whether the answer repeats."""
