"""All that is kept for programs and files from earlier releases. Importing this makes the old import paths work."""

from . import imports as imports
