"""Chat models behind one protocol. `connect` chooses the route; nothing heavy is imported until `open`."""
