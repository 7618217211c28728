import copy

import pytest
import redis

from ngu.agents.messages import Weights
from ngu.cluster.weights.channel import WeightStore
from ngu.cluster.weights.redis import RedisWeights
from ngu.config.errors import BadInput


@pytest.mark.parametrize("through", ["store", "redis"])
def test_weights_travel_only_when_the_version_differs(request, through):
    channel = RedisWeights(request.getfixturevalue("redis_url")) if through == "redis" else WeightStore()
    assert channel.fetch(-1) is None
    channel.publish(Weights(0, b"old"))
    assert (channel.fetch(-1), channel.fetch(0)) == (Weights(0, b"old"), None)
    large = Weights(7, bytes(range(256)) * 160_000)  # past what Redis's pub/sub would carry
    channel.publish(large)
    assert channel.fetch(0) == large


def test_runs_share_a_server_and_leave_nothing_in_it(redis_url):
    ours, theirs, server = RedisWeights(redis_url), RedisWeights(redis_url), redis.Redis.from_url(redis_url)
    ours.publish(Weights(1, b"ours"))
    assert theirs.fetch(-1) is None
    assert server.ttl(ours.key) > 0
    server.client_kill_filter(_type="normal", skipme=True)
    assert ours.fetch(-1) == copy.copy(ours).fetch(-1) == Weights(1, b"ours")
    ours.close()
    assert server.keys() == []


def test_a_wrong_password_is_bad_input_and_is_not_repeated(redis_url):
    with pytest.raises(BadInput, match="password") as error:
        RedisWeights(redis_url.replace("s3cret", "hunter2"))
    assert "hunter2" not in str(error.value)
