"""Whether a setting's top k move the model more than as many random features do."""
