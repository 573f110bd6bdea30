"""Client for halod, which keeps very large arrays resident and smooths them on request."""

from . import ndimage
from .array import Array
from .client import Client
from .errors import (
    AlreadyExists,
    Cancelled,
    DataLoss,
    DeadlineExceeded,
    FailedPrecondition,
    HalodError,
    InternalError,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    ResourceExhausted,
    Unauthenticated,
    Unavailable,
)
from .expressions.tracing import index
from .job import Job
from .lending.halo_slab import HaloSlab
from .lending.loans import Shard
from .local import LocalCluster

__version__ = "0.1.0"

__all__ = [
    "AlreadyExists",
    "Array",
    "Cancelled",
    "Client",
    "DataLoss",
    "DeadlineExceeded",
    "FailedPrecondition",
    "HalodError",
    "HaloSlab",
    "InternalError",
    "InvalidArgument",
    "Job",
    "LocalCluster",
    "NotFound",
    "PermissionDenied",
    "ResourceExhausted",
    "Shard",
    "Unauthenticated",
    "Unavailable",
    "index",
    "ndimage",
]
