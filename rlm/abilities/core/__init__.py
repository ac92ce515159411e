"""The abilities that most runs have, and that depend on no other folder of them."""
