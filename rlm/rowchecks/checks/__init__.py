"""What a reviewer looks for in values. `table` lists the checks, and `subjects` says what each is shown."""
