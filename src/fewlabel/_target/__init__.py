"""The labels: reading them, and writing predictions the same way."""
