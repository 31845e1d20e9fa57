"""Users' tables, chats, documents and Python lists as records. One reader, `read_rows`, serves them all."""

from stylescope.inputs.banks import Style, Task, balanced, builtin_placebos, read_styles, read_tasks
from stylescope.inputs.files import Files
from stylescope.inputs.rows import Row, Source, read_rows

__all__ = [
    "Files",
    "Row",
    "Source",
    "Style",
    "Task",
    "balanced",
    "builtin_placebos",
    "read_rows",
    "read_styles",
    "read_tasks",
]
