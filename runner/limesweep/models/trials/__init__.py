"""What only calling a model on probes can show."""
