"""What an operator does from outside the workers: `reprise check` and `reprise models`."""
