"""Where programs get their flags and sizes. Defaults count as a default run."""
