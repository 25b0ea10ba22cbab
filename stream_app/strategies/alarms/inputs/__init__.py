"""The test for a shift in the inputs, which needs no labels."""
