"""The async core behind `Agent` and `Session`: one engine per session, one loop per run."""
