"""Running the roles, on Ray or in one process."""
