"""What a law, an objective, an optimizer and a split are, and how they are found."""
