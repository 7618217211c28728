"""Neural Episodic Control (Pritzel et al., arXiv 1703.01988): values looked up in dictionaries."""
