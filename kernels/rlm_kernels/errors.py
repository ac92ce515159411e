"""Failures of the kernel itself. A failure of the code that it runs is a report, not an exception."""

from contextfields.errors import RLMError


class KernelError(RLMError):
    """The kernel could not do what the host asked."""


class KernelDied(KernelError):
    """The kernel's process is gone."""

    def __init__(self, cause: str, output: str = "") -> None:
        super().__init__(cause)
        self.output = output
        """What the step in flight had printed."""


class CodecError(RLMError, TypeError):
    """A value cannot cross between kernel and host without loss."""


class HostCallError(RLMError):
    """A host call failed. Raised in the kernel, where the calling code may catch it."""


class StopStep(BaseException):
    """Ends the running step. A host function raises it, and the kernel raises it again in the step."""
