"""Models of a few large matrices, whose products and factorisations go to BLAS and LAPACK."""
