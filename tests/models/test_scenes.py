import numpy as np
import pytest
import torch

from ngu.memory.places.counts import Visits
from ngu.models.inputs import centred
from ngu.models.scenes import Scenes

SIZE = 400
RANDOM = np.random.default_rng(0)
ROOMS = torch.tensor(RANDOM.integers(0, 100, (4, SIZE)), dtype=torch.float32)


def frames(room, count=16):
    """The room, with a bright sprite of 4 pixels somewhere."""
    shown = ROOMS[room].repeat(count, 1)
    for frame, start in zip(shown, RANDOM.integers(40, SIZE - 4, count), strict=True):
        frame[start : start + 4] = 255
    return shown


def test_rooms_become_scenes_whatever_their_sprites_and_score_bar_show():
    scenes = Scenes(8, SIZE)
    assert not scenes.fits(frames(0), scenes.nearest(frames(0))).any()
    for _ in range(20):
        scenes.update(torch.cat([frames(0), frames(1)]))
    scored = frames(1)
    scored[:, :12] = 255
    assert scenes.frames.count_nonzero() == 2
    assert scenes.nearest(scored).tolist() == [1] * 16
    assert scenes.fits(scored, scenes.nearest(scored)).all()
    assert not scenes.fits(frames(2), scenes.nearest(frames(2))).any()
    shown = frames(0)
    assert ((scenes.foreground(shown, scenes.nearest(shown)) > 2) == (shown == 255)).all()


@pytest.mark.parametrize("shape", [(6, 6, 1), (5, 8, 3), (8, 7, 2)])
def test_centring_rolls_each_picture_by_its_own_place(shape):
    random = np.random.default_rng(0)
    images, places = random.random((20, *shape)), random.random((20, 2)) * (np.array(shape[:2]) - 1)
    shifts = np.array(shape[:2]) // 2 - places.round().astype(int)
    expected = [np.roll(image, shift, (0, 1)) for image, shift in zip(images, shifts, strict=True)]
    np.testing.assert_array_equal(centred(torch.tensor(images), torch.tensor(places)), expected)


def test_a_new_scene_takes_the_slot_of_a_rare_one_and_not_of_a_common_one():
    scenes = Scenes(2, SIZE)
    for room in [0] * 20 + [1, 1, 2, 2]:
        scenes.update(frames(room))
    assert [bool(scenes.fits(ROOMS[room], scenes.nearest(ROOMS[room]))) for room in range(3)] == [True, False, True]


def test_a_scene_that_split_in_two_becomes_one():
    scenes, covered = Scenes(8, SIZE), ROOMS[:1].clone()
    covered[:, :40] = 255
    scenes.update(covered)
    scenes.update(ROOMS[:1])
    assert scenes.frames.count_nonzero() == 2
    scenes.deviation[0, :40] = 100  # as it would learn from a flicker
    scenes.update(ROOMS[:1])
    assert (scenes.frames > 0).nonzero().tolist() == [[0]]


def test_visits_count_entries_and_forget_a_dropped_scene():
    visits, live = Visits(2, 10, 10), torch.ones(2, dtype=torch.bool)
    here, beside, there, unknown = torch.tensor([[[0, 0, 1.0]], [[1, 1, 1]], [[5, 5, 1]], [[5, 5, -2]]])
    visits.update(here.repeat(15, 1), there.repeat(15, 1), live)
    visits.update(here.repeat(99, 1), beside.repeat(99, 1), live)
    visits.update(here, unknown, live)
    assert visits.counts.sum() == 15
    assert (visits(torch.cat([here, unknown])) / visits(there)).tolist() == pytest.approx([4, 4])
    visits.update(here, here, torch.tensor([True, False]))
    assert visits.counts.sum() == 0


@pytest.mark.parametrize("slots", [2, 8])
def test_a_gpu_founds_merges_and_evicts_the_same_scenes_without_a_read(gpu, slots):
    plain, placed, covered = Scenes(slots, SIZE), Scenes(slots, SIZE).to(gpu.device), ROOMS[:1].clone()
    covered[:, :40] = 255
    mixed = [torch.cat([frames(room, 2) for room in RANDOM.integers(4, size=2)]) for _ in range(12)]
    for step, shown in enumerate([covered, ROOMS[:1], ROOMS[:1], *mixed]):
        reads = gpu.reads
        for scenes in (plain, placed):
            if step == 2:
                scenes.deviation[0, :40] = 100
            scenes.update(shown.to(scenes.frames.device))
        assert gpu.reads == reads
        torch.testing.assert_close(placed.state_dict(), plain.state_dict(), check_device=False)
