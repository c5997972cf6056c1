from .graph import Graph
from .layers import message_passing

__all__ = ["Graph", "message_passing"]
