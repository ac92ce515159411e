"""The two mechanisms behind `rlm_kernels.sandbox`: bubblewrap, and Landlock with a system-call filter.

On the host, `access` says what a kernel may reach, and `bubblewrap` or `landlock_plan` turns that into a
command. `confine` is the program that starts a kernel under Landlock. It imports little, to start quickly.
"""
