"""Where code runs: a Jupyter kernel under a supervisor, and the guest that lives inside it.

`rlm_kernels.kernel.Kernel` is the host's handle on one. This module imports nothing, because the
supervisor and the guest both start through it.
"""
