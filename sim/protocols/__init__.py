"""Built-in experiments that react to the agent."""

from .baboons import BaboonProtocol

__all__ = ["BaboonProtocol"]
