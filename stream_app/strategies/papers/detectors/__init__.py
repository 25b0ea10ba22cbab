"""Layer 2 of the papers' strategies: tests that notice a change."""
