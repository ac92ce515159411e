"""Us beside rlms, dspy and smolagents, against one scripted endpoint."""
