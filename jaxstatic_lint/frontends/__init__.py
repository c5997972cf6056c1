"""The command line, output formats, flake8 plugin and language server."""
