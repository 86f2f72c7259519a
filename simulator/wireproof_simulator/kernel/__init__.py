"""Virtual time, machines, a network and faults. The kernel knows no protocol; worlds put protocols on it.

A run that leaves out idle messages must unfold exactly as one that sends them. So nothing here draws from a shared
random stream, no control message changes the fate of another, and events at one instant have an explicit order.
"""
