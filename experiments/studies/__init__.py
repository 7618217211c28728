"""Many runs from one file: the plan, how many go side by side, and running them."""
