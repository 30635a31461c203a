"""Jobs that need no labels: suggest, embed, compare and density."""
