"""From records and documents to tables of columns. Nothing here depends on earlier events."""
