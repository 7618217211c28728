"""The shards and their table, joined by plain calls in place of Ray's."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest
from helpers import route, tiny

from ngu.config.errors import NotFinite
from ngu.replay.sequence import Parcel
from ngu.replay.service import Replay, Segment
from ngu.replay.shard import MAX_UNLISTED, Shard, share_out
from ngu.replay.table import TableServer, redeem, redeem_samples

FREE = ("replay.warmup=0", "replay.ratio=1000")


def parcel(start, priorities):
    """Each sequence spells its number."""
    return Parcel([b"%d" % i for i in range(start, start + len(priorities))], np.array(priorities, float))


def numbers(blobs):
    return np.array([int(blob) for blob in blobs], int)


class Sharded:
    def __init__(self, settings, count, seed=0):
        self.table, self.entries = TableServer(settings, seed), 0
        self.shards = [Shard(number, self.enter, self.table.admit) for number in range(count)]

    async def enter(self, tickets):
        self.entries += 1
        await asyncio.sleep(0)
        return await self.table.enter(tickets)

    def fetch(self, wanted):
        return {shard: self.shards[shard].fetch(tickets) for shard, tickets in wanted.items()}

    async def put(self, shard, parcel):
        """Whatever the limiter says."""
        waiting = asyncio.create_task(self.shards[shard].insert(parcel))
        await asyncio.sleep(0)
        await self.shards[shard].flush()
        waiting.cancel()

    async def samples(self, feedback=()):
        return redeem_samples(await self.table.exchange(feedback), self.fetch)

    def snapshot(self):
        state, first = self.table.begin_snapshot(0)
        blobs = [blob for tickets in iter(self.table.next_sequences, []) for blob in redeem(tickets, self.fetch)]
        return state, Segment(first, blobs)

    def restore(self, state, segment, updates):
        shares = zip(self.shards, share_out(segment, len(self.shards)), strict=True)
        self.table.load(Segment(segment.start, [ticket for shard, share in shares for ticket in shard.shelve(share)]))
        self.table.restore(state, updates)

    def held(self):
        return sum(len(shard._blobs) for shard in self.shards)


@pytest.mark.parametrize("scales", [(1, 1, 1), (1, 30, 1000), (1000, 0, 1, 1, 1, 1, 1, 1)])
def test_sampling_and_weights_are_one_tables_however_unequal_the_shards(scales):
    """The first 10 of 50 sequences are evicted, and the last shard gets most."""
    random, settings = np.random.default_rng(0), tiny(*FREE, "replay.capacity=240", "learner.batch_size=16")
    homes = np.minimum(np.arange(50) % (len(scales) + 4), len(scales) - 1)
    priorities = random.uniform(0.2, 1, 50) * np.array(scales)[homes]

    async def draw():
        replay = Sharded(settings, len(scales))
        for i, home in enumerate(homes):
            await replay.put(home, parcel(i, priorities[i : i + 1]))
        priorities[[20, 21]] = priorities[[21, 20]]
        samples = await replay.samples([(np.array([20, 21]), priorities[[20, 21]])])
        return samples + [sample for _ in range(199) for sample in await replay.samples()]

    samples = asyncio.run(draw())
    chance = np.maximum(priorities, 1e-6) ** 0.9 * (np.arange(50) >= 10)
    chance /= chance.sum()
    counts = np.bincount(np.concatenate([numbers(sample.blobs) for sample in samples]), minlength=50)
    assert (counts.sum(), counts[:10].sum()) == (2000 * 16, 0)
    expected = chance[10:] * counts.sum()
    assert ((counts[10:] - expected) ** 2 / expected).sum() < 62.4  # chi-squared with 39 degrees of freedom, at 1%
    for sample in samples[::20]:
        weights = (40 * chance[numbers(sample.blobs)]) ** -0.6
        np.testing.assert_allclose(sample.weights, weights / weights.max(), rtol=1e-6)


@pytest.mark.parametrize("agent", ["ngu", "nec"])
@pytest.mark.parametrize(("before", "after"), [(2, 5), (4, 2), (3, 64)])
def test_a_snapshot_is_one_tables_and_goes_on_alike_with_any_number_of_shards(agent, before, after):
    settings = tiny(f"agent={agent}", "replay.capacity=180", "replay.warmup=0", "replay.ratio=8")
    random, one = np.random.default_rng(1), Replay(settings, 0)

    async def compare(replay, count, ids):
        for start in ids:
            one.insert(made := parcel(start, random.exponential(size=ids.step)))
            await replay.put(random.integers(count), made)
            for ours in await replay.samples():
                theirs = one.sample()
                assert (ours.blobs, ours.fresh) == (theirs.blobs, theirs.fresh)
                np.testing.assert_array_equal([ours.ids, ours.weights], [theirs.ids, theirs.weights])
        (state, segment), (wanted_state, wanted_segment) = replay.snapshot(), one.snapshot(0)
        assert (segment, replay.table.stats()) == (wanted_segment, one.stats())
        np.testing.assert_equal(vars(state), vars(wanted_state))
        return state, segment

    async def both():
        saved = await compare(Sharded(settings, before), before, range(0, 48, 4))
        resumed = Sharded(settings, after, seed=9)
        resumed.restore(*saved, one.limiter.trained // settings.batch_steps)
        await compare(resumed, after, range(48, 72, 4))

    asyncio.run(both())


def test_an_evicted_sequence_stays_until_the_learner_and_the_save_have_fetched_it():
    async def overtake():
        replay, made = Sharded(tiny(*FREE, "replay.capacity=24"), 2), iter(range(0, 100, 2))

        async def overwrite():
            for shard in (0, 1, 0, 1):
                await replay.put(shard, parcel(next(made), [1, 1]))

        await overwrite()
        replay.table.begin_snapshot(0)
        unsaved = replay.table.next_sequences()
        await overwrite()
        sample = (await replay.table.exchange([]))[0]
        assert numbers(redeem(unsaved, replay.fetch)).tolist() == [4, 5, 6, 7]
        assert replay.table.next_sequences() == []
        await overwrite()
        assert numbers(redeem(sample.blobs, replay.fetch)).tolist() == [12, 13, 14, 15]
        await replay.samples()
        await overwrite()
        assert replay.held() == 4 + 8  # what the table held at the learner's last call, and what came since

    asyncio.run(overtake())


@pytest.mark.parametrize(("actors", "count"), [(1, 4), (60, 2), (60, 7)])
def test_the_ratio_holds_over_all_shards_and_every_actor_gets_its_turn(actors, count):
    """The actors take no time, so only the limiter holds them. A parcel of 24 steps earns half a batch."""
    random, turns, backlog = np.random.default_rng(2), np.zeros(actors, int), []

    async def run():
        replay, updates = Sharded(tiny(), count), 0

        async def act(index):
            while True:
                turns[index] += 1
                await replay.shards[random.integers(count)].insert(parcel(0, np.ones(4)))
                await asyncio.sleep(0)

        fleet = [asyncio.create_task(act(index)) for index in range(actors)]
        while updates < 600:
            updates += len(await replay.samples())
            backlog.append((turns.sum() * 24 - 48) * 0.5 / 24 - updates)
            for _ in range(20):
                await asyncio.sleep(0)
        assert not any(task.done() for task in fleet)
        return replay

    replay = asyncio.run(run())
    assert -1 <= min(backlog) <= max(backlog) <= 8 + (4 + actors + count * MAX_UNLISTED) / 2
    assert turns.min() > turns.mean() / 3
    assert replay.held() <= 100 + 4 * 2 * (actors + count * MAX_UNLISTED) + 8 * 8


def test_parcels_reach_the_table_together_without_being_asked_for_and_a_nan_never_does():
    async def run():
        replay = Sharded(tiny("replay.warmup=600"), 2)
        for start in range(10):
            assert await replay.shards[1].insert(parcel(start, [1])) is False
        with pytest.raises(NotFinite):
            await replay.shards[1].insert(parcel(10, [1, np.nan]))
        await replay.shards[1]._gathering
        assert (replay.entries, replay.held(), replay.table.stats().steps) == (1, 10, 60)

    asyncio.run(run())


def test_routes_from_any_shard_are_sampled_as_from_one_table():
    settings = tiny(*FREE, "agent=agent57", env="Breakout")
    one, replay = Replay(settings, 0), Sharded(settings, 3)

    async def draw():
        for shard in range(3):
            made = replace(parcel(4 * shard, [1, 2, 3, 4]), routes=[route(b"%d" % shard, 5, shard, 2)])
            one.insert(made)
            await replay.put(shard, made)
        return await replay.samples()

    samples = asyncio.run(draw())
    assert [sample.blobs for sample in samples] == [one.sample().blobs for _ in samples]
    assert {sample.blobs[-1][:2] for sample in samples} == {b"0 ", b"1 ", b"2 "}
