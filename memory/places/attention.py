"""Finds what the agent controls in a picture: an attentive inverse model, after Choi et al. (arXiv 1811.01483)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PATCH, STRIDE = 6, 4  # pixels
CANDIDATES = 16  # only this many patches, those with the most foreground, are looked at
WIDTH = 32
EMPTY = 0.1  # the energy that a patch has without any foreground
SHARPNESS = 4.0  # a position is read from the attention's peak, and not from between two sprites
ONE_SPRITE = 100.0  # the sharpness where no two patches show the same sprite, so that a blend is always wrong
FAINT = 0.5  # the foreground that reads half as strong as the brightest
REACH = 2  # pixels within which a peak is the highest
TIE = 1e-12  # of energy
EVEN_SHARE = 0.3  # of the trust goes to all guesses alike, so that an overlooked sprite can still be found
SCENE_GAIN = 3.0  # a scene's own attention learns this much faster than the shared


class AttentiveInverse(nn.Module):
    """Each patch guesses the action from how it changed, and attention learns whose guess to trust."""

    pixels: Tensor
    places: Tensor
    stride, margin, sharpness = STRIDE, 0, SHARPNESS  # a patch may overhang the picture by `margin` pixels

    def __init__(self, shape: tuple[int, int, int], actions: int) -> None:
        super().__init__()
        height, width, channels = self._shape = shape
        axes = (torch.arange(-self.margin, side + self.margin) for side in (height, width))
        grid = torch.stack(torch.meshgrid(*axes, torch.arange(channels), indexing="ij"))
        row, column, channel = grid.unfold(1, PATCH, self.stride).unfold(2, PATCH, self.stride).flatten(3).flatten(1, 2)
        pixels = (row.clamp(0, height - 1) * width + column.clamp(0, width - 1)) * channels + channel
        self.register_buffer("pixels", pixels, persistent=False)  # [patches, P], indices into a flat picture
        places = torch.stack([row, column], dim=-1)
        self.register_buffer("places", places.float(), persistent=False)  # [patches, P, 2], their rows and columns
        self.describe = nn.Sequential(nn.Linear(pixels.shape[1], WIDTH), nn.LeakyReLU())
        self.attend = nn.Sequential(nn.Linear(WIDTH, WIDTH // 2), nn.LeakyReLU(), nn.Linear(WIDTH // 2, 1))
        self.guess = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.LeakyReLU(), nn.Linear(WIDTH, actions))

    def forward(self, before: Tensor, after: Tensor, scene: Tensor | None = None) -> Tensor:
        """Log-probabilities [n, actions] for the action between foregrounds, each [n, F], in `after`'s scenes [n].

        The guesses are mixed as probabilities. Mixed as logits, they could grow to make up for vague attention.
        """
        chosen = self._candidates(after)
        patches = self._patches(after, chosen)
        then, now = self.describe(self._patches(before, chosen)), self.describe(patches)
        guesses = self.guess(torch.cat([now - then, now], dim=-1)).log_softmax(-1)
        return (self._trust(self._salience(patches, now, scene)) + guesses).logsumexp(1)

    @torch.no_grad()
    def locate(self, foreground: Tensor, scene: Tensor | None = None) -> Tensor:
        """The row and column [n, 2] of the attended sprite's centre, in pixels, for foregrounds [n, F]."""
        chosen = self._candidates(foreground)
        patches = self._patches(foreground, chosen)
        attention = (self.sharpness * self._salience(patches, self.describe(patches), scene)).softmax(1)
        mass = attention * (patches.square() + 1e-6)
        corners = (mass.sum(2, keepdim=True) * F.embedding(chosen, self.places[:, 0])).sum(1)
        return (corners + mass.sum(1) @ (self.places[0] + self.margin)) / mass.sum((1, 2))[:, None]

    def _candidates(self, foreground: Tensor) -> Tensor:
        """Patch numbers [n, C]."""
        energy = foreground.square().unflatten(1, self._shape).unfold(1, PATCH, STRIDE).sum(-1)
        energy = energy.unfold(2, PATCH, STRIDE).sum((-2, -1)).flatten(1)
        return energy.topk(min(CANDIDATES, energy.shape[1]), sorted=False).indices

    def _patches(self, foreground: Tensor, chosen: Tensor) -> Tensor:
        """[n, C, P]."""
        return foreground.gather(1, F.embedding(chosen, self.pixels).flatten(1)).unflatten(1, (chosen.shape[1], -1))

    def _salience(self, patches: Tensor, described: Tensor, scene: Tensor | None) -> Tensor:
        """Attention's logits [n, C, 1]. They start from the patches' energy, so no time goes on empty ones."""
        return self.attend(described) + (patches.square().sum(-1, keepdim=True) + EMPTY).log()

    def _trust(self, salience: Tensor) -> Tensor:
        """The logarithm of each guess's share, [n, C, 1]."""
        return salience.log_softmax(1)


class PeakInverse(AttentiveInverse):
    """Finds an agent that is fainter than the other sprites, even a dot.

    Each sprite gets one patch, centred on it even at the picture's edge, so that a few bright ones do not take every
    candidate. All then look about as bright, and attention starts even. Each scene adds to it in a way of its own, for
    the agent of one may look like the enemy of another.
    """

    inside: Tensor
    stride, margin, sharpness = 1, PATCH // 2 - 1, ONE_SPRITE  # so there is a patch round each 2x2 block

    def __init__(self, shape: tuple[int, int, int], actions: int, scenes: int) -> None:
        super().__init__(shape, actions)
        self.by_scene = nn.Parameter(torch.zeros(scenes, WIDTH))
        inside = ((self.places >= 0) & (self.places < torch.tensor(shape[:2]))).all(-1)
        self.register_buffer("inside", inside.float(), persistent=False)  # [patches, P]

    def _candidates(self, foreground: Tensor) -> Tensor:
        energy = foreground.square().unflatten(1, self._shape).sum(-1)
        energy = energy[:, 1:] + energy[:, :-1]
        energy = energy[:, :, 1:] + energy[:, :, :-1]  # of each 2x2 block
        highest = F.pad(energy, (REACH,) * 4)
        for _ in range(2 * REACH):  # several times faster on a CPU than max_pool2d
            highest = torch.maximum(highest[:, 1:], highest[:, :-1])
        for _ in range(2 * REACH):
            highest = torch.maximum(highest[:, :, 1:], highest[:, :, :-1])
        heights = (energy * (energy == highest)).flatten(1)
        order = torch.arange(heights.shape[1], device=heights.device)  # settles ties alike on every device
        return (heights - TIE * order).topk(CANDIDATES, sorted=False).indices

    def _patches(self, foreground: Tensor, chosen: Tensor) -> Tensor:
        return 2 * F.softsign(super()._patches(foreground, chosen) * F.embedding(chosen, self.inside) / FAINT)

    def _salience(self, patches: Tensor, described: Tensor, scene: Tensor | None) -> Tensor:
        own = 0 if scene is None else described @ F.embedding(scene, self.by_scene)[..., None]
        return self.attend(described) + SCENE_GAIN * own

    def _trust(self, salience: Tensor) -> Tensor:
        return (salience.softmax(1) * (1 - EVEN_SHARE) + EVEN_SHARE / CANDIDATES).log()
