"""The head of a local Ray, which is started for every run and so should be quick."""

from typing import Any

from ray._private.node import Node


class LocalHead(Node):
    """Ray waits for the dashboard and then for the node's agents, each for seconds. Here they start side by side."""

    def start_api_server(self, **options: Any) -> None:
        self._dashboard_options = options

    def start_log_monitor(self) -> None:
        """It comes last instead. A node gives up on agents that start slowly, so they can bear only one rival."""

    def start_ray_processes(self) -> None:
        super().start_ray_processes()
        super().start_api_server(**self._dashboard_options)
        super().start_log_monitor()
