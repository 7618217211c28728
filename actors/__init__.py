"""The actor and evaluator loops."""
