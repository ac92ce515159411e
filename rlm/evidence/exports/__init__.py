"""`export`: writes a run as a report, a workpaper, a notebook or a script."""
