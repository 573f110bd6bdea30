"""Memory that this process shares with the workers on its host. worker/lending/lender.h has the protocol.

NumPy arrays of 16 MiB or more reach a GPU on this host through pinned memory, with no CUDA in this process. A GPU's
pages stay mapped for a second after use, since a loop gets the same ones again.
"""
