"""From bytes to text, for every file that people edit."""

import charset_normalizer


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str] | None:
    """The text and its encoding: `encoding`, or else UTF-8, UTF-16 or cp1252. None if none fits."""
    match = charset_normalizer.from_bytes(
        data,
        cp_isolation=[encoding] if encoding else ["utf_8", "utf_16", "cp1252"],
        # Judged by its looks, UTF-8 with a few symbols among figures loses to cp1252. With no
        # sample to judge, the first encoding that fits the bytes wins.
        steps=1,
        chunk_size=1,
        preemptive_behaviour=False,
    ).best()
    return None if match is None else (str(match), match.encoding)
