"""Which labels to request, and how many."""
