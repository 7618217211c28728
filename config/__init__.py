"""Settings, their presets, and all that is kept for earlier releases."""

from . import legacy as legacy
