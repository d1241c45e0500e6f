"""One module per model type. Each turns its element into steps of the program."""
