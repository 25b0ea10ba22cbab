"""What every layer builds on: compiled kernels, stored state, steps, and the protocol of a strategy."""
