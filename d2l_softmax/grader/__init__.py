"""Compare handwritten code with the right values, and name its mistakes."""
