"""Whether the row checks catch mistakes and leave sound programs alone, and what they cost."""
