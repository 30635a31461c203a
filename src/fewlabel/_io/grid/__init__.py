"""Finding the table in a grid of cells: its header, body and margins."""
