"""Characters: each module mends or regroups the text of one channel."""
