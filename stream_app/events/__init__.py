"""Messages on the wire, and the batches of columns that they become."""
