"""Scoring an agent on tasks, and improving its instructions."""
