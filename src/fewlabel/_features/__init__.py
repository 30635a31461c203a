"""Typed columns, and the numeric matrix that remembers where its columns came from."""
