"""A read-only visitor that lowers LibCST's tree to `ast` nodes, for syntax newer than the running Python."""
