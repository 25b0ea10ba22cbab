"""Layer 2: tests that notice a change."""
