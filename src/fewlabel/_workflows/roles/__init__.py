"""What a table's columns are for: labels, features, links, and those that an earlier run added."""
