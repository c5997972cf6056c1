"""Settings, file discovery, import resolution, baselines and the cache."""
