"""Stock lime's explanations: by lime itself, and by a fast engine that gives the same."""
