"""What the service refuses: its limits, and the errors that become HTTP statuses."""

MOST_BYTES = 8 * 2**20
MOST_IN_A_BATCH = 1_000  # queries, cases, judgements, and the cases in one judgement
MOST_K = 1_000
MOST_RESULTS = 100_000
MOST_EXPLAINED = 200
MOST_JUDGED = 100_000  # cases, in one request
MOST_OPTIONS = 100  # in one any_of
MOST_TEXTS = 1_000  # numbers that come as text, and dates that are not in the ISO form
LONGEST_LABEL = 200


class Refusal(ValueError):
    """Bad input. `field` is its place in the request, such as `query.price`."""

    status = 422

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message, field)
        self.field = field

    def __str__(self) -> str:
        return f"{self.field}: {self.args[0]}" if self.field else str(self.args[0])


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    """The request is sound, but the service's state does not allow it."""

    status = 409


class StorageFailure(OSError):
    """The store could not be read or written, and is as it was."""


def check_size(size: int, most: int, what: str, field: str) -> None:
    if size > most:
        raise Refusal(f"{size:,} {what} is past the limit of {most:,}", field)
