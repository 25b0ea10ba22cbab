"""Errors that a user can act on."""


class RepriseError(Exception):
    """The command line shows this as one message, with no traceback."""


class SettingsError(RepriseError):
    """A topology, a `--set` or a `REPRISE_*` variable is wrong."""


class StateError(RepriseError):
    """Stored state is damaged, too new, or was written under an incompatible topology."""


class UnavailableError(RepriseError):
    """A service, such as the Schema Registry, cannot be reached just now. A worker tries again."""

    def __init__(self, message: str, cause: str = "kafka") -> None:
        super().__init__(message)
        self.cause = cause  # one word, for the metrics


class DiskError(UnavailableError):
    """Short-term memory cannot be written to its disk. Nothing has changed, so the same batch can be tried again."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "disk")


class BrokerError(RepriseError):
    """The cluster refuses something, and trying again would not help."""
