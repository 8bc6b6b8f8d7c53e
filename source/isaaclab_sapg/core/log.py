"""The package's messages. Silence them with ``logging.getLogger("isaaclab_sapg").setLevel(logging.WARNING)``."""

import logging

logger = logging.getLogger("isaaclab_sapg")
progress = logger.getChild("progress")
"""For the line of each iteration, which has no prefix."""


class _Console(logging.Handler):
    """Writes to the present standard output, with the prefixes that Isaac Lab's scripts use."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.name == progress.name else f"[{record.levelname}] "
        print(prefix + self.format(record), flush=True)


logger.addHandler(_Console())
logger.setLevel(logger.level or logging.INFO)
logger.propagate = False  # Isaac Lab gives the root logger a handler too.
