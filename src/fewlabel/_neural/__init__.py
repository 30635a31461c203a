"""Networks that learn eigenfunctions.

`recipe`, `similarities`, `ordering` and `functions` work without torch, so that a saved encoder does too.
"""
