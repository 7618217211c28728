"""The channels that carry weights from the learner to the players."""
