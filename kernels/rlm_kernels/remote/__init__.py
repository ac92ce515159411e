"""A kernel on a Jupyter Server or Kernel Gateway, behind the same `Link` as a local one."""
