"""The tabular stage: value histories, the members that learn from a long reservoir of rows, and their stack."""
