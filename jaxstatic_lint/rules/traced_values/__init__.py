"""JXS3xx: Python needs a tracer's value."""
