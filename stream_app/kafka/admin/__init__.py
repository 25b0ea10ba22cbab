"""What an operator does from outside the workers: `reprise check`, `reprise models` and `reprise reshard`."""
