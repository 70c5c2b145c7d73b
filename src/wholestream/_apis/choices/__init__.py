"""What chat and legacy completions share: chunks of `choices`, each of which ends with a finish reason."""
