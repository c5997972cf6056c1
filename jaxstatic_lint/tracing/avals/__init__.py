"""What an array is: sizes, shapes and dtypes, and the ways in which they may not fit."""
