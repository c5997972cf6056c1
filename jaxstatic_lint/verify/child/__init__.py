"""The part of the verifier that lives in the user's process.

It is loaded by path, under another name, by an interpreter that may lack our package. So it uses only
relative imports, the standard library of Python 3.10, and JAX once the user's program has imported it.
"""
