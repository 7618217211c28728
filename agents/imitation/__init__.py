"""Self-imitation: mixture 0 learns to repeat the run's best episodes, with their detours cut out."""
