"""Benchmarks. Run each as `python -m perf.NAME` on a quiet machine; they print ratios within one run."""
