"""`gate schema`: print the JSON Schema of the policy or of the JSON report."""

import json
from argparse import Namespace

from gate.cli.exit_codes import EXIT_SUCCESS
from gate.io.output import write_stdout
from gate.policy.schema import POLICY_SCHEMA
from gate.report.schema import REPORT_SCHEMA

_SCHEMAS = {"policy": POLICY_SCHEMA, "report": REPORT_SCHEMA}


def run_schema_command(arguments: Namespace) -> int:
    """Print the schema that `arguments.name` selects, and return the exit code."""
    write_stdout(serialize_schema(arguments.name))
    return EXIT_SUCCESS


def serialize_schema(name: str) -> str:
    """Return the schema `name`, which is "policy" or "report", as indented JSON."""
    return json.dumps(_SCHEMAS[name], indent=2, default=float) + "\n"
