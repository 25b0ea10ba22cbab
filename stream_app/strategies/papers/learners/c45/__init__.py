"""C4.5 (Quinlan, 1993), with the defaults of WEKA's J4.8. Every feature is numeric to it."""
