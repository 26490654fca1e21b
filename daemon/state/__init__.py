"""What outlives the process: checkpoints, their folder, and when they are written."""
