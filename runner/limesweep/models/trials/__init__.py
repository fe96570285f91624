"""What only calling a model can show."""
