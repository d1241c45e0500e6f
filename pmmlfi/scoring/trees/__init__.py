"""Trees of every kind as arrays of binary tests, and the kernels that walk them."""
