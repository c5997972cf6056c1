"""Has Linux shield the user's files from this process, and then becomes the child.

It runs in a fresh interpreter, as a namespace can be entered only by a process with one thread. It is loaded
by path, so it uses only relative imports and the standard library.
"""
