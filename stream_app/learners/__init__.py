"""Layer 1: classifiers that learn from rows."""
