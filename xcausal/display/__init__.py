"""Results for people: `summary` in words and `plot` in pictures. Nothing is estimated here."""
