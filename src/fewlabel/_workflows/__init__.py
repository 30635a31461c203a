"""The jobs that Python, the commands and any other front door run."""
