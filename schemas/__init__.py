"""XSDs for the markup that pmmlfi reads and writes."""
