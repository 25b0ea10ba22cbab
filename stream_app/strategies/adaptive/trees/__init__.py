"""Growing the forest's randomised trees."""
