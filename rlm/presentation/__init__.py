"""How values are shown to people: in a terminal, a page, a worksheet or JSON."""
