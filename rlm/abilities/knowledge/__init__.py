"""What an agent knows beyond its inputs: context maps, playbooks, memory, skills and tool catalogues."""
