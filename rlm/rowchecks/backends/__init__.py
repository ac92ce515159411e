"""The rules for each library that handles rows. `protocol` says what the tracer asks of one."""
