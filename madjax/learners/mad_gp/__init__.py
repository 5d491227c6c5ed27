"""MAD-GP, the recommended learner."""
