"""Deciding what each column holds, and which to leave out."""
