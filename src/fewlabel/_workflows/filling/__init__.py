"""Filling a column's blanks, with a new model or a saved one."""
