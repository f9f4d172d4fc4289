"""`argand bench`: the speed of this machine's kernels."""
