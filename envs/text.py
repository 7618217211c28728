"""Text as numbers, with no vocabulary: each token is known by its hash."""

import re
import unicodedata
import zlib
from functools import lru_cache

import numpy as np

# Runs depend on all of these: with others, a stored network would misread its text.
HASHES = 2**20
UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff\U00020000-\U0003ffff"  # scripts that may not mark a word's end
TOKEN = re.compile(rf"[^\W\d_{UNSPACED}]+|[^ ]|(?<= ) ")

MAX_TOKENS = 2048
USUAL_TOKENS = 128  # for a space that declares no length. BabyAI's longest missions have about half as many

RECIPE = (
    "Normalise the text to NFC. If it has no space and fits, each character is a token; otherwise the tokens are the "
    f"matches of Python's regular expression {TOKEN.pattern} . A token's number is 1 + crc32(its UTF-8) % "
    f"{HASHES - 1}. Pad with zeros."
)


@lru_cache(256)
def token_ids(text: str, room: int) -> np.ndarray:
    """One number from 1 for each word, and for each other character. A lone word is spelled, if there is `room`."""
    text = unicodedata.normalize("NFC", text)
    tokens = text if " " not in text and len(text) <= room else TOKEN.findall(text)
    return np.array([1 + zlib.crc32(token.encode("utf-8", "surrogatepass")) % (HASHES - 1) for token in tokens], int)
