"""Who explores, and how much: mixtures, the bandit and random actions."""
