"""What each kind of value looks like in a prompt, and how a budget is shared among them."""
