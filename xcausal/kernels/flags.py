"""The codes that kernels write. Saved results carry them, so a code never changes meaning."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    NO_DATA = 1
    TOO_SHORT = 2
    CONSTANT = 3
    SINGULAR = 4


class DynamicsStatus(IntEnum):
    OK = Status.OK
    NO_DATA = Status.NO_DATA
    TOO_SHORT = Status.TOO_SHORT
    CONSTANT = Status.CONSTANT
    SINGULAR = Status.SINGULAR
    NO_LOGARITHM = 5


class Classification(IntEnum):
    UNDEFINED = 0
    NONCAUSAL = 1
    POTENTIALLY_CAUSAL = 2
    POTENTIALLY_ANTICAUSAL = 3
    POTENTIALLY_HEN_OR_EGG = 4
    SYNCHRONOUS = 5


class Link(IntEnum):
    UNDEFINED = 0
    NONE = 1
    DIRECT = 2
    INDIRECT = 3
    SYNCHRONOUS = 4
