"""What a reviewer looks for in values, whether pandas or SQL handled them."""
