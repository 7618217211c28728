"""The `ngu` command: parse, call, print."""

from ..config import legacy as legacy
