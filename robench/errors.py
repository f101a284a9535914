"""The errors that robench raises on purpose. Each message is one sentence that names the cause."""


class RobenchError(Exception):
    """The base of them all."""


class UsageError(RobenchError, ValueError):
    """A bad option, name, parameter or input file: exit status 2."""


class MethodError(RobenchError):
    """An attack or a defense broke its contract. It fails its own cell only."""
