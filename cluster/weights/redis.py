"""The weight channel through Redis."""

import contextlib
import uuid
from functools import cached_property
from typing import Any

import redis
from redis.backoff import ExponentialBackoff
from redis.retry import Retry

from ...agents.messages import Weights
from ...config.errors import BadInput
from .channel import ChannelDown

EXPIRY_SECONDS = 24 * 3600  # clears up after a run that was killed


class RedisWeights:
    """One hash under a key of its own, so that runs can share a server. Copies of this object share the key."""

    def __init__(self, url: str) -> None:
        self._url, self.key = url, f"ngu:weights:{uuid.uuid4().hex}"
        try:
            with self._connect(retries=0) as client:
                client.ping()
        except (ValueError, redis.RedisError) as error:
            raise BadInput(
                f"Cannot use the Redis server: {error} "
                "Give --redis redis://[:PASSWORD@]HOST:PORT of a running server, or leave the option out."
            ) from None

    def __getstate__(self) -> dict[str, str]:
        return {"_url": self._url, "key": self.key}

    def publish(self, weights: Weights) -> None:
        with self._explained(), self._client.pipeline() as pipeline:
            pipeline.hset(self.key, mapping={"version": weights.version, "blob": weights.blob})
            pipeline.expire(self.key, EXPIRY_SECONDS)
            pipeline.execute()

    def fetch(self, held_version: int) -> Weights | None:
        with self._explained():
            version = self._client.hget(self.key, "version")
            if version is None or int(version) == held_version:
                return None
            version, blob = self._client.hmget(self.key, ["version", "blob"])
        return None if blob is None else Weights(int(version), blob)

    def close(self) -> None:
        with contextlib.suppress(redis.RedisError), self._connect(retries=0) as client:
            client.delete(self.key)

    @cached_property
    def _client(self) -> Any:
        return self._connect(retries=1)

    def _connect(self, retries: int) -> Any:
        retry = Retry(ExponentialBackoff(cap=5, base=0.1), retries)
        return redis.Redis.from_url(self._url, retry=retry, socket_connect_timeout=2, socket_timeout=5)

    @contextlib.contextmanager
    def _explained(self) -> Any:
        try:
            yield
        except redis.RedisError as error:
            raise ChannelDown(f"The Redis server stopped serving weights: {error}") from None
