"""The regimes of a twin through which a fault passes."""
