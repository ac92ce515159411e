"""Work beyond the host's own machine: a Dask cluster, and inputs that only the kernel can reach."""
