"""The HTTP API: a thin router for each resource."""
