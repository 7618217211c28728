"""How far an episode of Pitfall got. It reads the RAM, for measuring only: no agent sees any of this."""

import numpy as np

ROM = "pitfall"
ROOM = 1  # the byte of the RAM from which the game draws each of its 255 screens


class Survey:
    """Of one episode."""

    def __init__(self) -> None:
        self._rooms: set[int] = set()

    def read(self, ram: np.ndarray) -> None:
        self._rooms.add(int(ram[ROOM]))

    def info(self) -> dict[str, int]:
        return {"rooms": len(self._rooms)}
