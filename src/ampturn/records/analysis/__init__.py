"""From the line currents of a record to its events, and the coil currents that they imply."""
