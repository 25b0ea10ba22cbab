"""The default strategy: ensembles of members, their blend, and a pool of concepts."""
