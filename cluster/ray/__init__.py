"""All that knows Ray: starting or joining it, and hosting the roles on it."""
