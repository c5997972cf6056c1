"""One file's report: its entry points, their made-up arguments, and their budgets."""
