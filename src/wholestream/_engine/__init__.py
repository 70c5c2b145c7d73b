"""The pipeline. Nothing here does I/O."""
