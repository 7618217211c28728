import itertools

import numpy as np
import pytest
import torch
from helpers import settings_for

from ngu.agents.batch import Rows
from ngu.agents.q_learning.loss import random_transitions
from ngu.config.spec import EnvSpec
from ngu.memory.bonus import Transitions
from ngu.memory.places.attention import PeakInverse
from ngu.memory.places.bonus import PlacesBonus, even_shares, novelty
from ngu.memory.places.setbacks import Setbacks
from ngu.models.inputs import Inputs
from ngu.replay.sequence import ROW

SIDE = 26
MOVES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
AGENT, FALLING, DECOY = [[200, 200], [200, 0]], [[0, 200], [200, 200]], [[250, 250], [250, 250]]
ROOMS = np.random.default_rng(0).integers(0, 40, (2, SIDE, SIDE))


def picture(place, sprite=AGENT, decoy=None, room=0):
    shown = ROOMS[room].astype(np.float32)
    for corner, shape in ((decoy, DECOY), (place, sprite)):
        if corner is not None:
            shown[corner[0] : corner[0] + 2, corner[1] : corner[1] + 2] += shape
    return torch.from_numpy(shown.clip(max=255).ravel())


def walk(random, count):
    """A brighter sprite moves by itself. So does the agent in one step of four, when it is falling and alone."""
    places, decoys = random.integers(2, SIDE - 4, (2, count, 2))
    actions, drifts, falls = *random.integers(4, size=(2, count)), random.random(count) < 0.25
    before, after = [], []
    for place, decoy, action, drift, falling in zip(places, decoys, actions, drifts, falls, strict=True):
        sprite = FALLING if falling else AGENT
        before.append(picture(place, sprite, None if falling else decoy))
        after.append(
            picture(place + MOVES[1 if falling else action], sprite, None if falling else decoy + MOVES[drift])
        )
    pairs = Transitions(torch.stack(before), torch.tensor(actions), torch.stack(after), torch.ones(count, dtype=bool))
    return pairs, places, falls


@pytest.fixture(scope="module", params=["bonus.peaks=false", "bonus.peaks=true"])
def bonus(request):
    torch.manual_seed(0)
    settings = settings_for("Pong", "agent=agent57", "bonus.lifelong=false", request.param)
    inputs, random = Inputs(EnvSpec((SIDE, SIDE, 1), 0, "uint8", 4), settings.network), np.random.default_rng(0)
    made = PlacesBonus(inputs, 4, settings)
    optimiser = torch.optim.Adam(made.parameters(), 5e-3)
    for _ in range(250):
        pairs = walk(random, 128)[0]
        inputs.update(pairs.before)
        optimiser.zero_grad()
        made.random_loss(pairs, pairs.valid)[0].backward()
        optimiser.step()
    for _ in range(2):
        inputs.update(picture(None, room=1)[None])
    return made.requires_grad_(False)


def play(bonus, pictures, rewarded=()):
    scorer, paid = bonus.scorer(1), []
    for step, shown in enumerate(pictures):
        scorer.rewarded(np.array([float(step in rewarded)]))
        paid.append(scorer.score(shown[None], np.array([step == 0]))[0][0])
    return paid


def test_attention_finds_the_agent_and_not_a_brighter_sprite_and_the_width_is_its_step(bonus):
    pairs, places, falls = walk(np.random.default_rng(1), 200)
    errors = (bonus.see(pairs.before).place[:, :2].numpy() - places - 1 / 3)[~falls]
    assert (np.linalg.norm(errors, axis=1) < 1).mean() > 0.85
    assert bonus.width.item() == pytest.approx(1, abs=0.35)


def dot_among_monsters(random, count):
    """Foregrounds before and after a step, [2, count, F], the actions, and where the dot stood."""
    shown, each = np.zeros((2, count, 42, 42), np.float32), np.arange(count)
    places, moves = random.integers(2, 38, (8, count, 2)), random.integers(4, size=(8, count))
    for time in range(2):
        dot, *monsters = places + time * MOVES[moves]
        shown[time, each, *dot.T] = 0.5
        for monster, offset in itertools.product(monsters, [(0, 0), (0, 1), (1, 0), (1, 1)]):
            shown[time, each, *(monster + offset).T] = 3
    return torch.from_numpy(shown).flatten(2), torch.tensor(moves[0]), places[0]


def test_peaks_find_a_faint_dot_among_seven_bright_sprites():
    torch.manual_seed(0)
    inverse, random = PeakInverse((42, 42, 1), 4, 1), np.random.default_rng(0)
    optimiser = torch.optim.Adam(inverse.parameters(), 5e-3)
    for _ in range(200):
        shown, actions, places = dot_among_monsters(random, 64)
        optimiser.zero_grad()
        torch.nn.functional.nll_loss(inverse(*shown), actions).backward()
        optimiser.step()
    assert (np.linalg.norm(inverse.locate(shown[0]).numpy() - places, axis=1) < 1).mean() > 0.7


@pytest.mark.parametrize("bonus", ["bonus.peaks=false"], indirect=True)  # whose places round to the very pixel
def test_the_second_picture_has_the_agent_in_its_middle_wherever_it_stands(bonus):
    pairs, places, falls = walk(np.random.default_rng(2), 200)
    screen, centred = bonus.inputs.scale(pairs.before).view(200, 2, SIDE, SIDE).unbind(1)
    expected = [np.roll(whole, SIDE // 2 - place, (0, 1)) for whole, place in zip(screen.numpy(), places, strict=True)]
    assert (centred.numpy() == expected).all((1, 2))[~falls].mean() > 0.8


def test_a_place_in_the_bonuss_shrunk_picture_is_given_in_the_networks_pixels():
    settings = settings_for("Pong", "network.image_size=84", "bonus.image_size=42")
    made = PlacesBonus(Inputs(EnvSpec((84, 84, 1), 0, "uint8", 4), settings.network), 4, settings)
    foreground = torch.zeros(1, 84, 84)
    foreground[0, 20:22, 60:62] = 5
    assert made.locate(foreground.flatten(1)).tolist() == [pytest.approx([20.5, 60.5], abs=0.01)]


def test_a_revisit_pays_little_until_a_reward_or_another_scene(bonus):
    there = [(5, column) for column in range(5, 12)]
    path = [*there, *there[-2::-1], *there[1:]]
    paid = play(bonus, map(picture, path))
    assert paid[0] == 0
    assert min(paid[1:7]) > 0.5 > 0.15 > max(paid[14:])
    assert min(play(bonus, map(picture, path), rewarded=[13])[13:]) > 0.5
    assert min(play(bonus, [picture(place, room=int(step >= 13)) for step, place in enumerate(path)])[13:]) > 0.5


@pytest.mark.parametrize("bonus", ["bonus.peaks=false"], indirect=True)  # peaks lose a sprite that never obeys
def test_a_fall_and_a_return_to_the_start_is_a_setback_after_which_all_is_new(bonus):
    walked = [picture((5, column)) for column in range(5, 12)]
    fall = [picture((row, 11), FALLING) for row in range(5, 14)]
    paid = play(bonus, [*walked, *fall, *walked])
    assert [step for step, reward in enumerate(paid) if reward < 0] == [16]
    assert paid[17:] == pytest.approx(paid[1:7])


@pytest.mark.parametrize(
    ("helpless", "after", "expected"),
    [(6, [9, 0, 0], True), (5, [9, 0, 0], False), (6, [3, 0, 0], False), (6, [9, 0, 1], False)],
)
def test_a_setback_needs_helplessness_a_leap_and_the_same_scene(helpless, after, expected):
    setbacks, still = Setbacks(1), np.zeros((1, 3))
    for control in [0] * 9 + [1] + [0] * helpless:
        assert not setbacks.step(still, still, np.array([control]), 1)
    assert setbacks.step(still, np.array([after]), np.ones(1), 1).tolist() == [expected]


@pytest.mark.parametrize(
    ("frozen", "control", "leap", "expected"),
    [(9, 0, 1.5, True), (8, 0, 1.5, False), (9, 0.4, 1.5, False), (9, 0, 1, False)],
)
def test_after_a_long_freeze_a_short_leap_is_a_setback(frozen, control, leap, expected):
    for short in True, False:
        setbacks, still = Setbacks(1, short=short), np.zeros((1, 3))
        for _ in range(frozen):
            assert not setbacks.step(still, still, np.array([control]), 1)
        assert setbacks.step(still, np.array([[0, leap, 0]]), np.ones(1), 1).tolist() == [expected and short]


def setbacks_along(places):
    """The steps between these places that are setbacks for an agent that is never in control."""
    setbacks, steps = Setbacks(1), itertools.pairwise(np.array(places)[:, None])
    return [step for step, pair in enumerate(steps) if setbacks.step(*pair, np.zeros(1), 1)]


def test_attention_that_leaps_to_and_fro_after_a_setback_makes_no_more():
    assert setbacks_along([[0, 0, 0]] * 7 + [[9, 0, 0], [0, 0, 0]] * 3) == [6]


def test_a_jump_into_another_scene_is_no_setback_when_attention_finds_the_agent_a_step_late():
    assert setbacks_along([[0, 40, 0]] * 7 + [[9, 20, 1], [0, 1, 1]]) == []


def test_a_room_whose_colours_cycle_through_several_scenes_still_has_setbacks():
    assert setbacks_along([[step, 0, step // 2 % 3] for step in range(7)] + [[0, 20, 0]]) == [6]


def test_a_rare_scene_counts_almost_as_much_as_a_common_one():
    scene, valid = torch.tensor([0] * 18 + [5, 5, 5]), torch.arange(21) < 20
    shares = even_shares(scene, valid)
    assert [shares[:18].sum(), shares[18:20].sum(), shares[20]] == pytest.approx([0.9 / 1.4, 0.5 / 1.4, 0])


def test_the_agent_of_one_scene_may_be_the_enemy_of_another():
    """The dot follows the actions in scene 0, and the block in scene 1."""
    torch.manual_seed(0)
    inverse, random = PeakInverse((18, 18, 1), 4, 2), np.random.default_rng(0)
    optimiser, each = torch.optim.Adam(inverse.parameters(), 5e-3), np.arange(64)
    scene = torch.arange(64) % 2
    for _ in range(200):
        places, moves = random.integers(2, 14, (2, 64, 2)), random.integers(4, size=(2, 64))
        shown = np.zeros((2, 64, 18, 18), np.float32)
        for time in range(2):
            dot, block = places + time * MOVES[moves]
            shown[time, each, *dot.T] = 0.5
            for offset in (0, 0), (0, 1), (1, 0), (1, 1):
                shown[time, each, *(block + offset).T] = 3
        shown = torch.from_numpy(shown).flatten(2)
        optimiser.zero_grad()
        torch.nn.functional.nll_loss(inverse(*shown, scene), torch.tensor(moves[scene, each])).backward()
        optimiser.step()
    found = np.linalg.norm(inverse.locate(shown[0], scene).numpy() - places[scene, each], axis=1) < 1
    apart = abs(places[0] - places[1]).max(1) > 4  # or the block's peak hides the dot's
    assert found[apart].mean() > 0.9


def test_where_peaks_are_few_the_other_patches_are_the_first_empty_ones():
    foreground = torch.zeros(1, 42, 42)
    foreground[0, 20:22, 30:32] = 3
    corners = sorted(PeakInverse((42, 42, 1), 4, 1)._candidates(foreground.flatten(1))[0].tolist())
    assert corners == [*range(15), 20 * 41 + 30]


@pytest.mark.parametrize("channels", [1, 3])
def test_a_sprite_at_the_pictures_edge_looks_as_it_does_in_the_middle(channels):
    torch.manual_seed(0)
    inverse, corners = (
        PeakInverse((20, 30, channels), 4, 1),
        [(9, 9), (0, 9), (18, 9), (9, 0), (9, 28), (0, 0), (18, 28)],
    )
    shown, sprite = torch.zeros(len(corners), 20, 30, channels), 1 + torch.rand(2, 2, channels)
    for each, (row, column) in zip(shown, corners, strict=True):
        each[row : row + 2, column : column + 2] = sprite
    own = torch.tensor([[row * 29 + column] for row, column in corners])
    assert (inverse._candidates(shown.flatten(1)) == own).any(1).all()
    patches = inverse._patches(shown.flatten(1), own)
    assert (patches == patches[0]).all()
    assert (patches[0] > 0).sum() == 4 * channels


def test_of_two_sprites_that_draw_almost_the_same_attention_the_place_is_at_one():
    inverse, shown = PeakInverse((20, 30, 1), 4, 1), torch.zeros(1, 20, 30)
    shown[0, 4:6, 4:6], shown[0, 14:16, 24:26] = 2, 3
    inverse._salience = lambda patches, *_: patches.sum(-1, keepdim=True) / 2  # 3.2 and 3.4
    assert inverse.locate(shown.flatten(1)).tolist() == [pytest.approx([14.5, 24.5], abs=0.01)]


def test_a_scenes_own_attention_goes_with_it():
    settings = settings_for("Pong", "agent=agent57", "network.scenes=2")
    made = PlacesBonus(Inputs(EnvSpec((SIDE, SIDE, 1), 0, "uint8", 4), settings.network), 4, settings)
    pairs = walk(np.random.default_rng(0), 1)[0]
    for _ in range(2):
        made.inputs.update(pairs.before)
    made.inverse.by_scene.data.fill_(1)
    made.loss(pairs)
    assert made.inverse.by_scene.mean(1).tolist() == [1, 0]


def test_the_kernel():
    distances, found = np.array([[0, 0, 0], [0, 4, 0], [400, 400, 400.0]]), np.array([[0, 0, 0], [1, 1, 0], [1, 1, 1]])
    assert novelty(distances, found, 2) == pytest.approx([1, (1.5 + np.exp(-1)) ** -2, 1])


def test_only_random_actions_train_the_attention():
    rows = np.zeros((6, 1), ROW)
    rows["action"][:, 0], rows["probability"][:, 0] = [0, 0, 2, 2, 1, 3], [1, 0.9, 0.01, 0.25, 0.25, 0.25]
    rows["last"][4] = True
    pairs, fresh = random_transitions(torch.arange(6.0).view(6, 1, 1), Rows.of(rows), 4)
    assert (pairs.before.flatten().tolist(), pairs.after.flatten().tolist()) == ([1, 2, 3], [2, 3, 4])
    assert (pairs.action.tolist(), fresh.tolist()) == ([2, 2, 1], [True, False, True])


def test_scenes_need_a_picture(ngu):
    result = ngu("config", "CartPole-v1", "--set", "network.scenes=8")
    assert result.status == 2
    assert "one uint8 picture" in result.err
