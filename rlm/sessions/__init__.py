"""Opening, resuming and controlling sessions: what the public entry points and the commands do."""
