"""The data layer: which events survive, and what they make of each user's ratings."""
