"""`make bench`. Every figure is a ratio beside a peer in the same run, or a size."""
