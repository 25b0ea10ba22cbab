"""What the members read: quantised features, weighted terms, and the trend of recent instances."""
