import tomllib
from pathlib import Path

import pytest
from helpers import settings_for

from ngu.config.errors import BadInput
from ngu.config.resolve import resolve, resume
from ngu.config.settings import Settings
from ngu.config.text import read_file, read_pairs, to_toml


@pytest.mark.parametrize("size", ["small", "paper"])
@pytest.mark.parametrize("env", ["MontezumaRevenge", "MiniGrid-DoorKey-8x8-v0", "DiscoMaze-v0"])
def test_ngu_as_published_has_the_papers_bonus_and_none_of_our_additions(env, size):
    s = settings_for(env, "agent=ngu-published", f"size={size}")
    assert (s.bonus.kind, s.bonus.max_episodic, s.bonus.max_multiplier) == ("ngu", 1000, 5)
    assert all([s.bonus.episodic, s.bonus.learn_embedding, s.bonus.lifelong, s.mixtures.beta, s.network.recurrent])
    assert not any([s.noise.enabled, s.noise.extra_epsilon, s.noise.wanders, s.bandit.enabled, s.bonus.count_places])
    assert not any([s.network.scenes, s.network.foreground, s.mixtures.beta_ratio, s.mixtures.gamma_bonus])
    assert not any([s.learner.reward_size, s.learner.action_gap, s.learner.normalise_errors, s.learner.trust_region])
    assert (s.value_shape, s.learner.average_updates) == ((1, 1), 1)
    if size == "paper":
        ours = settings_for(env, "size=paper", "noise.enabled=false")
        assert s.model_dump() == ours.model_dump() | {"agent": "ngu-published"}


def test_paper_size_is_the_published_setting():
    s = settings_for("MontezumaRevenge", "size=paper")
    assert s.network.convolutions == [(32, 8, 4), (64, 4, 2), (64, 3, 1)]
    assert (s.network.width, s.network.head_width, s.network.whiten) == (512, 512, False)
    assert (s.replay.burn_in, s.replay.length, s.replay.period, s.replay.ratio) == (40, 80, 40, 0.8)
    assert (s.replay.capacity, s.replay.warmup / s.replay.period) == (5e6, 6250)
    assert (s.learner.batch_size, s.learner.target_period, s.learner.returns) == (64, 1500, "retrace")
    assert (s.learner.optimiser, s.learner.learning_rate, s.bonus.learning_rate) == ("adam", 1e-4, 5e-4)
    assert (s.mixtures.count, s.mixtures.beta, s.bonus.kernel_epsilon, s.bonus.train_steps) == (32, 0.3, 1e-4, 5)
    assert (s.actor.refresh_steps, s.evaluator.epsilon) == (100, 0.01)
    assert s.env_args == {
        "full_action_space": True,
        "repeat_action_probability": 0,
        "noop_max": 30,
        "max_num_frames_per_episode": 108_000,
    }


@pytest.mark.parametrize("size", ["small", "paper"])
@pytest.mark.parametrize(
    ("agent", "noise", "bonus"), [("ngu", True, True), ("r2d2", False, False), ("Noisy_R2D2", True, False)]
)
def test_presets_choose_parts_and_read_back(tmp_path, size, agent, noise, bonus):
    s = settings_for("Pong", f"agent={agent}", f"size={size}")
    assert (s.noise.enabled, s.bonus.episodic, s.bonus.lifelong, s.mixtures.count > 1) == (noise, bonus, bonus, bonus)
    (tmp_path / "s.toml").write_text(to_toml(s))
    assert resolve("Pong", read_file(tmp_path / "s.toml"), atari=True) == s


@pytest.mark.parametrize("text", ["10000000", "1e7", "10M", "10m", "10_000_000", "0.01B", "10000k", "1E7"])
def test_counts_as_people_type_them(text):
    assert resolve("Pong", {"frames": text}, atari=True).frames == 10_000_000
    assert settings_for("Pong", f"replay.capacity={text}").replay.capacity == 10_000_000


@pytest.mark.parametrize("size", ["small", "paper"])
def test_the_maze_has_settings_of_its_own_and_minigrid_has_none(size):
    maze = settings_for("DiscoMaze-v0", f"size={size}")
    assert (maze.mixtures.count, maze.bonus.kernel_epsilon, maze.evaluator.mixture) == (1, 0.01, "explore")
    grid, pole = (settings_for(env, f"size={size}") for env in ("MiniGrid-DoorKey-8x8-v0", "CartPole-v1"))
    assert grid.model_dump(exclude={"env"}) == pole.model_dump(exclude={"env"})
    assert pole.evaluator.mixture == "exploit"


def test_pairs_keep_their_types():
    typed = read_pairs(["a=1", "b = .5", "c=FALSE", "d=8x8", "e=[1, 2]", "f='7'", "g=x=y"], "--env-arg")
    assert typed == {"a": 1, "b": 0.5, "c": False, "d": "8x8", "e": [1, 2], "f": "7", "g": "x=y"}


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    (tmp_path / "s.toml").write_bytes("\ufeff# café\r\nseed = 3\r\n[replay]\r\nratio = 1.5\r\n".encode())
    assert read_file(tmp_path / "s.toml") == {"seed": 3, "replay.ratio": 1.5}


@pytest.mark.parametrize(
    ("content", "cause"),
    [("seed = 3".encode("utf-16"), "UTF-8"), (b"seed = ", "not valid TOML"), (b"#" * 2_000_000, "too large")],
    ids=["utf-16", "broken", "huge"],
)
def test_an_unreadable_file_names_the_cause(tmp_path, content, cause):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        read_file(tmp_path / "s.toml")


def test_resuming_keeps_stored_values_where_only_a_preset_has_changed():
    stored = settings_for("Pong", "network.width=99", "frames=1000")  # as an earlier release's preset might have
    resumed = resume(stored, settings_for("Pong", "frames=5000"), ["frames"], ["frames"])
    assert (resumed.network.width, resumed.frames) == (99, 5000)


@pytest.mark.parametrize(("chosen", "chosen_before"), [(["network.width"], []), ([], ["network.width"])])
def test_resuming_refuses_a_choice_that_was_changed_or_dropped(chosen, chosen_before):
    stored, wanted = settings_for("Pong", "network.width=99"), settings_for("Pong")
    with pytest.raises(BadInput, match=r"network\.width is 99 there"):
        resume(stored, wanted, chosen, chosen_before)


@pytest.mark.parametrize("env", ["Pong", "CartPole-v1"])
def test_a_file_that_the_first_release_printed_gives_that_releases_agent(ngu, env):
    path = Path(__file__).parents[1] / f"support/first-release-{env}.toml"
    printed = tomllib.loads(ngu("config", env, "--config", str(path)).out)
    assert Settings.model_validate(printed) == Settings.model_validate(tomllib.loads(path.read_text()))


@pytest.mark.parametrize(
    ("pairs", "places"),
    [
        ([], True),
        (["bonus.kind=Places", "bonus.kernel_epsilon=1"], True),
        (["bonus.episodic=false"], True),
        (["bonus.episodic=false", "bonus.lifelong=false"], False),
        (["bonus.kind=ngu"], False),
        (["bonus.embedding_size=8"], False),
        (["network.image_size=28"], False),
        (["network.scenes=0"], False),
    ],
)
def test_atari_gets_the_places_preset_unless_a_setting_rules_it_out(pairs, places):
    found = settings_for("Pong", *pairs)
    expected = ("places", 3, 60) if places else ("ngu", 0.01, 0)
    assert (found.bonus.kind, found.mixtures.beta, found.noise.patience) == expected
    assert found.bonus.has_setbacks == (places and found.bonus.episodic)


@pytest.mark.parametrize(("pair", "cause"), [("split_values", "A setback"), ("train_all", "A handover")])
def test_setbacks_and_handovers_need_their_values(pair, cause):
    with pytest.raises(BadInput, match=cause):
        settings_for("Pong", f"mixtures.{pair}=false")
