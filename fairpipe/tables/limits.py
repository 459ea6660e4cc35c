"""Sizes beyond which a table is refused. They lie well above real use."""

MAX_CLASSES = 500
MAX_GROUPS = 1_000
MAX_CELLS = 20_000  # classes x groups
MAX_SPELLINGS = 10_000  # in a column of classes or groups: stops long before a large file ends
MAX_FIELD_CHARACTERS = 10_000_000
MAX_SHEET_CELLS = 50_000_000
# Sorted labels compress a thousandfold, so the ratio counts only beyond this size.
ALWAYS_UNPACKED_BYTES = 250 * 10**6
MAX_PACKING_RATIO = 200
