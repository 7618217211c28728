"""The shape of the networks."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ..parts import ENCODERS
from .types import Convolutions, Count, Positive, Section, Width

MIN_PICTURE_SIDE = 32  # by default a smaller image is taken for a grid, in which every cell counts


class NetworkSettings(Section):
    """The agent's network. The bonus's networks share its convolutions."""

    encoder: Annotated[str, ENCODERS] = "convolutions"
    """What turns an observation into features for the agent's network."""
    encoder_args: dict[str, Any] = {}
    """Keywords for the function that builds the encoder."""
    image_size: Width = 84
    """A larger image is shrunk, by averaging whole blocks, until no side is longer than this."""
    picture_side: Width = MIN_PICTURE_SIDE
    """An image with a shorter side is taken for a grid, and gets grid_convolutions."""
    convolutions: Convolutions = [(32, 8, 4), (64, 4, 2), (64, 3, 1)]
    """The layers for a picture, each as [filters, kernel, stride]."""
    grid_convolutions: Convolutions = [(16, 3, 1), (32, 3, 1)]
    """The layers for a grid, each as [filters, kernel, stride]."""
    grid_pooling: bool = False
    """Keep only each filter's largest response, so that a pattern looks the same wherever it is."""
    recurrent: bool = True
    """Remember the episode with an LSTM. Without one, the network reads a stack of frames."""
    stack: Annotated[Positive, Field(le=64)] = 1
    """How many of the latest frames a network without an LSTM reads."""
    duelling: bool = True
    """Split the head into a value and advantages."""
    width: Width = 512
    """Units in the LSTM, in the layer before it, and in the hidden layer for a vector."""
    head_width: Width = 512
    """Units in each head's hidden layer."""
    layer_norm: bool = False
    """Normalise the LSTM's input and the heads' hidden layers."""
    skip_connection: bool = False
    """Let the heads read the LSTM's input beside its output."""
    output_scale: Annotated[float, Field(gt=0, le=100)] = 1.0
    """Multiplies the output layers' first weights and noise. Below 1, early values cannot dwarf the rewards."""
    whiten: bool = True
    """Standardise each input by running statistics. Otherwise inputs are divided by 255."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the encoders and of wide layers. auto takes bfloat16 where the hardware has it."""
    shortcuts: bool = False
    """Take faster routes to the same results, such as convolving only what has changed."""
    trunks: Annotated[Positive, Field(le=2)] = 1
    """With 2, the extrinsic and the intrinsic value each have a whole network, as in Agent57."""
    scenes: Annotated[Count, Field(ge=0, le=1024)] = 0
    """The most backgrounds, such as rooms, to remember. The places bonus and foreground need some."""
    foreground: bool = False
    """Show the network what stands out from the scene's background, with the picture faint behind it."""
    centred: bool = False
    """A second encoder reads the foreground rolled to put the agent in the middle, as the places bonus finds it."""
    residual_channels: Annotated[list[Width], Field(max_length=8)] = []
    """A picture goes through residual stages of these widths, as in IMPALA. The bonus keeps the convolutions."""

    def is_residual(self, image_shape: tuple[int, ...] | None) -> bool:
        """Whether the residual stages take the place of the convolutions for an image [H, W, C], shrunk or not."""
        usual = self.encoder == NetworkSettings().encoder and not self.grid_pooling
        sides = [side // -(-side // self.image_size) for side in (image_shape or ())[:2]]
        return bool(usual and self.residual_channels and sides and min(sides) >= self.picture_side)

    @property
    def state_shape(self) -> tuple[int, int]:
        """Of what a sequence must store of the time before it. A stack of frames is rebuilt from its burn-in."""
        return (2 * self.trunks, self.width) if self.recurrent else (0, 0)
