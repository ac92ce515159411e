"""Models that are reached over HTTP, directly or through litellm."""
