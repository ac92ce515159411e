"""Plain text from marked-up text, in which no two words or figures run together."""
