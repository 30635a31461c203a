"""`fewlabel label`: the state behind the labeling page, and the file that keeps its answers."""
