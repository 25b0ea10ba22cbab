"""The default strategy's accuracy beside its peers', its ablation, and its cost."""
