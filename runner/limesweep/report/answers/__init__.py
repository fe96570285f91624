"""The answers that limesweep gives. Each file builds one `Answer`."""
