"""The Ray actors that host the roles.

The driver calls `work` again and again, and each call returns a report within about `SLICE_SECONDS`. That
brings errors to the driver at once and leaves room for a checkpoint between calls. Roles are imported where
they are built, so that neither the driver nor replay loads torch.
"""
