"""Puts the roles on a Ray of their own, or on an existing cluster. Nothing may import Ray beforehand."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..roles import Launch, Roles
from ..supervision.restarts import Lost
from .address import HeadAddress
from .local import local_ray
from .remote import remote_ray


@contextmanager
def ray_roles(head: HeadAddress | None, modules: list[Path], launch: Launch) -> Iterator[Roles]:
    with remote_ray(head, modules) if head else local_ray() as dashboard:
        import ray
        from ray.exceptions import RayError

        from .membership import Membership
        from .roles import RayRoles

        context = ray.get_runtime_context()
        try:
            with Membership(str(context.gcs_address)).exit_when_lost(context.get_node_id(), launch.stopping):
                yield RayRoles(launch, dashboard, shared=head is not None)
        except RayError as error:
            raise Lost(f"Ray stopped answering: {error}") from None
