"""From a library's model to a Forest."""
