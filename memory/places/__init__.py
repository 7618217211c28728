"""A bonus for places: where the agent stands, found from pixels."""
