"""What is worked out after the matrix, on request: pairwise tests, coefficients and terms."""
