"""Q-learning: NGU, Agent57, R2D2 and the DQN family."""
