"""The long-task protocol: a rolling plan, evidence, and an honest finish. See docs/guides/long-tasks.md."""
