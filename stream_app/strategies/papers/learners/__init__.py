"""Layer 1 of the papers' strategies: classifiers that learn from rows."""
