"""From cells of text to a typed table: the layout, the totals and each column's type."""
