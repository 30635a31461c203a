"""The labeling page: a small server on loopback, and the files that it hands to the browser."""
