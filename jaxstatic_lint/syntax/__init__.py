"""Source in, tree out: decoding, parsing, positions, notebooks and noqa comments."""
