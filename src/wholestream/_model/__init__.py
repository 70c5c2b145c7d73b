"""The values that every stage shares: deltas, the reply, errors, the report and the options."""
