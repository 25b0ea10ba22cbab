"""Layer 2: concepts that sleep, and how the right one is woken."""
