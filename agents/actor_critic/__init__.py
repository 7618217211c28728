"""A3C (Mnih et al., arXiv 1602.01783): actors sample a policy and send gradients."""
