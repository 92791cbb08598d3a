"""One whole problem: its terms, walls, rectangle, initial state and time."""
