"""A finished run as `export`, `verify` and `rerun` read it: its steps, host calls and inputs."""
