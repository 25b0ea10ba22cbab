"""The worker's page, and the plots that it shares with a backtest's report."""
