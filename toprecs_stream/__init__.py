"""Item-based collaborative filtering, updated in place."""
