import numpy as np
import pytest
import torch
from helpers import Rig, tiny

from ngu.memory.bonus import Transitions


def through(layers, x):
    """Linear layers with a ReLU between, in float64."""
    for index, layer in enumerate(layers):
        x = (np.maximum(x, 0) if index else x) @ layer.weight.detach().double().numpy().T + layer.bias.detach().numpy()
    return x


def by_hand(bonus, before, action, after):
    """Each transition's cross-entropy, and half its squared forward error."""
    embed, scale = bonus.inverse.embed, bonus.inputs.scale
    before, after = (through([embed.vector[0], embed.join], scale(torch.as_tensor(x)).numpy()) for x in (before, after))
    logits = through(bonus.inverse.classify[::2], np.hstack([before, after]))
    predicted = through(bonus.dynamics[::2], np.hstack([before, np.eye(3)[action]]))
    surprise = ((predicted - after) ** 2).sum(1) / 2
    return np.log(np.exp(logits).sum(1)) - logits[np.arange(len(action)), action], surprise


@pytest.mark.parametrize(
    ("given", "trained"), [((), {"dynamics", "inverse"}), (("bonus.joint_loss=false",), {"dynamics"})]
)
def test_the_two_losses_are_weighted_four_to_one_and_only_a_joint_forward_loss_shapes_the_embedding(given, trained):
    bonus = Rig(tiny("agent=icm", *given)).learner.agent.bonus
    seen = Transitions(torch.randn(9, 4), torch.randint(3, (9,)), torch.randn(9, 4), torch.arange(9) < 7)
    inverse, forward = (part[:7].mean() for part in by_hand(bonus, seen.before, seen.action.numpy(), seen.after))
    total, logged = bonus.loss(seen)
    found = [value.item() for value in (logged["inverse_loss"], logged["forward_loss"], total)]
    assert found == pytest.approx([inverse, forward, 0.8 * inverse + 0.2 * forward], rel=1e-5)
    logged["forward_loss"].backward()
    assert {name.split(".")[0] for name, weight in bonus.named_parameters() if weight.grad is not None} == trained


def test_the_bonus_is_the_surprise_at_what_the_action_led_to_and_0_at_a_start():
    rig = Rig(tiny("agent=icm", "bonus.rescore=false"))
    rig.parcel()
    for record in rig.records():
        frames, rows = record["observation"], record["rows"][1:]
        _, surprise = by_hand(rig.learner.agent.bonus, frames[:-1], rows["action"], frames[1:])
        np.testing.assert_allclose(rows["intrinsic"], 0.01 * surprise * ~rows["first"], rtol=1e-4)
