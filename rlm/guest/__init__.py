"""The parts of the kernel's functions, such as `save` and `check`, that run inside the kernel."""
