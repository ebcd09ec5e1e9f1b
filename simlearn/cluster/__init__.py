"""Running work on Ray: a private one on loopback, or the user's own cluster."""

from simlearn.cluster.addresses import ClusterError
from simlearn.cluster.connection import connected

__all__ = ["ClusterError", "connected"]
