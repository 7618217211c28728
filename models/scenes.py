"""The backgrounds that a game has shown, such as its rooms, and what stands out from them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .picking import rows_with

HORIZON = 2000  # frames of a scene
TOLERANCE = 8.0  # grey levels by which any pixel may differ from its background
DEVIATIONS = 3.0  # and as many of its usual deviations, so that what always flickers counts for nothing
NEW_SCENE = 0.07  # the share of pixels that must differ. Sprites and a score bar stay below it
SAME_SCENE = NEW_SCENE / 2  # two backgrounds that come this close are one
CONTRAST = 16.0  # the grey levels that read as 1 in the foreground


class Scenes(nn.Module):
    """An online clustering of pictures [..., F], with values from 0 to 255. Only the learner updates it."""

    background: Tensor
    deviation: Tensor
    frames: Tensor
    age: Tensor
    idle: Tensor

    def __init__(self, count: int, size: int) -> None:
        super().__init__()
        self.register_buffer("background", torch.zeros(count, size))
        self.register_buffer("deviation", torch.zeros(count, size))  # mean absolute
        self.register_buffer("frames", torch.zeros(count))  # 0 marks a free slot
        self.register_buffer("age", torch.zeros(count))  # updates since the scene was founded
        self.register_buffer("idle", torch.zeros(count))  # updates since the scene was last seen

    def nearest(self, pictures: Tensor) -> Tensor:
        """The closest scene [...], or 0 while there is none."""
        slots = rows_with(self.frames > 0)
        slots = slots if len(slots) else slots.new_zeros(1)
        known = self.background[slots]
        size = (known.square().sum(1) / 2).masked_fill(self.frames[slots] == 0, torch.inf)
        return slots[(pictures @ known.T - size).argmax(-1)]

    def fits(self, pictures: Tensor, scene: Tensor, limit: float = NEW_SCENE) -> Tensor:
        """Whether each picture shows its scene [...], and not one that is yet unknown."""
        allowed = F.embedding(scene, self.deviation).mul_(DEVIATIONS).add_(TOLERANCE)
        foreign = self._difference(pictures, scene).abs_() > allowed
        return (foreign.float().mean(-1) < limit) & (self.frames[scene] > 0)

    def foreground(self, pictures: Tensor, scene: Tensor) -> Tensor:
        """[..., F]: near 0 but for the sprites."""
        return self._difference(pictures, scene).div_(F.embedding(scene, self.deviation).add_(CONTRAST))

    def _difference(self, pictures: Tensor, scene: Tensor) -> Tensor:
        return pictures - F.embedding(scene, self.background)  # which copies rows faster than indexing does

    @torch.no_grad()
    def update(self, pictures: Tensor) -> None:
        """Fold pictures [n, F] into their scenes. The first misfit founds one, if need be in a rare one's slot."""
        scene, slots = self.nearest(pictures), torch.arange(len(self.frames), device=pictures.device)
        fits = self.fits(pictures, scene)
        members = (scene == slots[:, None]) & fits  # [scenes, n]
        shown = members.any(1)
        self.age += 1
        self.idle.add_(1).masked_fill_(shown, 0)
        rows = rows_with(shown, len(pictures))
        self._fold(rows, members[rows].float(), pictures, scene)
        self.frames[rows] *= ~(shown[rows] & self._repeated(rows))
        slot = torch.where(self.frames > 0, self.idle / self.frames, torch.inf).argmax(0, keepdim=True)
        founds, first = ~fits.all(), fits.int().argmin(0, keepdim=True)
        self.background[slot] = pictures[first].where(founds, self.background[slot])
        for values, start in ((self.deviation, 0), (self.frames, 1), (self.age, 0), (self.idle, 0)):
            values[slot] = values[slot].masked_fill(founds, start)

    def _fold(self, rows: Tensor, members: Tensor, pictures: Tensor, scene: Tensor) -> None:
        """Move the scenes `rows` [k] towards their `members` [k, n] among the pictures, if they have any."""
        count = members.sum(1)
        frames = (self.frames[rows] + count).clamp(max=count.clamp(min=HORIZON))
        self.frames[rows] = frames = frames.where(count > 0, self.frames[rows])
        share, mean = (count / frames.clamp(min=1))[:, None], members / count.clamp(min=1)[:, None]
        self.background[rows] = self.background[rows].lerp_(mean @ pictures, share)
        self.deviation[rows] = self.deviation[rows].lerp_(mean @ self._difference(pictures, scene).abs_(), share)

    def _repeated(self, rows: Tensor) -> Tensor:
        """Which of the scenes `rows` [k] fit an older one. A young scene does not yet know what flickers in it, so it
        may have split in two."""
        older = (self.age > self.age[rows, None]) & (self.frames > 0)  # [k, scenes]
        others = rows_with(older.any(0))
        return (self.fits(self.background[rows, None], others, SAME_SCENE) & older[:, others]).any(1)
