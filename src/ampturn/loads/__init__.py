"""From cases to peaks: the one evaluator, the one envelope, and the count of fatigue."""
