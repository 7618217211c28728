"""The `ngu` command: parse, call, print."""
