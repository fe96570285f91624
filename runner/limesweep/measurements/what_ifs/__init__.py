"""What each feature alone does to a row's output, whichever setting explains the row."""
