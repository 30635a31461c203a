"""One step per format version, which rewrites the records of the version before.

A step knows tags and stored field names only, never today's classes. Once released, it stays as it is.
"""

from collections.abc import Callable

from fewlabel._persist.archive import VERSION, Damaged
from fewlabel._persist.format_2 import to_format_2
from fewlabel._persist.records import Record, records_in

# A step is given each record once, after the records that it holds.
STEPS: dict[int, Callable[[Record], None]] = {2: to_format_2}


def migrate(model: object, version: int) -> None:
    """Bring the records of a model that was stored in that format up to the current one."""
    for later in range(version + 1, VERSION + 1):
        try:
            for record in records_in(model):
                STEPS[later](record)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise Damaged(f"its fields are not those of format {version}") from error
