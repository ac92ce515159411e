"""The sources of steps. Each is a `StepSource`, which `rlm/engine/run.py` defines."""
