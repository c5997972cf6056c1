"""The runtime verifier. Its child process is the only importer of JAX."""
