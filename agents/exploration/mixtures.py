"""The family of policies: each mixture's bonus weight and discount, and the epsilon ladder."""

import numpy as np

from ...config.settings import Settings

LADDER_RUNGS = 256


def mixtures(settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """beta [N] and gamma [N]. Mixture 0 exploits and the last explores; a lone one explores if there is a bonus.

    By NGU's schedules (arXiv 2002.06038, appendix A), unless `mixtures.beta_ratio` asks for a geometric beta:

        beta_j = beta sigmoid(10 (2j - (N - 2)) / (N - 2))        log(1 - gamma_j) is linear in j
    """
    s, count = settings.mixtures, settings.mixtures.count
    top = s.beta * settings.bonus.enabled
    if count == 1:
        return np.array([top]), np.array([s.gamma_explore if settings.bonus.enabled else s.gamma_exploit])
    inner = np.arange(1, count - 1)
    sigmoid = 1 / (1 + np.exp(-10 * (2 * inner - (count - 2)) / (count - 2)))
    shares = s.beta_ratio ** (count - 1 - inner) if s.beta_ratio else sigmoid
    return top * np.concatenate([[0], shares, [1]]), 1 - np.geomspace(1 - s.gamma_exploit, 1 - s.gamma_explore, count)


def epsilon_ladder(rungs: int = LADDER_RUNGS) -> np.ndarray:
    """0.4^(1 + 7 i / (rungs - 1)), [rungs] (Ape-X: Horgan et al., arXiv 1803.00933, section 4.1)."""
    return 0.4 ** np.linspace(1, 8, rungs)
