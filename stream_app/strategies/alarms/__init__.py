"""The drift detectors that `default` and `monitor` share, and the events that they lead to."""
