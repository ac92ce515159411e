"""What the operations of each table library do to rows."""
