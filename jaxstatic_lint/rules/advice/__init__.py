"""Cures that several rules offer. Each gives the words of the help, and the repairs that do the same."""
