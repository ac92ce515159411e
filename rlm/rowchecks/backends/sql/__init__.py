"""What a `sql` query does to rows. It is found out by further queries, on a connection of their own."""
