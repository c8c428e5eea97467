"""`python -m peers MODULE FUNCTION PATH` replaces the JSON job at PATH with its result."""

import json
import sys
from importlib import import_module
from pathlib import Path

from peers.table import Table

module_name, function_name, path = sys.argv[1:]
job = json.loads(Path(path).read_text())
table = Table.from_json(job.pop("table"))
result = getattr(import_module(f"peers.{module_name}"), function_name)(table, **job)
Path(path).write_text(json.dumps(result, default=lambda array: array.tolist()))
