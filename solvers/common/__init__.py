"""What every topic shares: validation, compilation, random streams, schedules, runs and progress."""
