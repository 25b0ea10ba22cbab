"""The Engine: an ordered batch of events goes in, outputs come out."""
