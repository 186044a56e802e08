"""The built-in readers of saved files, one for each kind of file."""
