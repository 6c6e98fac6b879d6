"""The levels by which events are told apart. Currents are RMS, per unit of the rated current."""

FAULT_PU = 2.0
"""More than any load: IEC 60076-7 allows 1.8 in an emergency, and IEEE C57.109 starts here."""
IDLE_PU = 0.05
"""Less is no current: magnetising current, and a recorder's noise and offset, stay below it."""
SMALLEST_FAULT_PU = 0.25
"""The differential current that a record must rule out, to show a sound unit. A fault that a relay
at the usual 0.3 sees on one limb gives 0.26 between limbs."""
CT_ERROR = 0.03
"""The ratio error of a CT that is not saturated: class 10P of IEC 61869-2, the coarsest."""
RATIO_ERROR = 0.15
"""By this much a whole side may be off: the reach of a tap changer that the design leaves out."""
DISTORTION = 0.03
"""The share of a fault current that need not be a sinusoid on a decaying offset. The system's
harmonics and an arc leave less, and a saturating core or CT leaves more."""
UNBALANCE = 0.3
"""Negative and zero over positive sequence. A fault of one or two lines gives 0.5 or more, and a
load far less."""
SIGMAS = 3.0
"""What noise may add to an estimate, in standard deviations."""
