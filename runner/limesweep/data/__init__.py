"""Tables of users' data, as the numbers and codes that every method takes."""
