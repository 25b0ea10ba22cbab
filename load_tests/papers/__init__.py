"""The experiments of both papers, printed as the tables of docs/papers.md."""
