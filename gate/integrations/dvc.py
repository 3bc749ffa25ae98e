"""Read files that DVC (Data Version Control) tracks, as they were at a git commit.

The files are requested through the `dvc` command, because only DVC can interpret its pipelines,
tracked directories and caches. Nothing is downloaded.
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from gate.errors import GateError
from gate.integrations.git.repository import build_subprocess_environment

_OFFLINE_CONFIG = '[core]\nremote = gate-offline\n[remote "gate-offline"]\nurl = none\n'
"""Replaces the project's remote with an empty directory, so that only the local cache is read."""

_OFFLINE_ENVIRONMENT = {"DVC_NO_ANALYTICS": "1", "CI": "1"}
"""Turns off analytics and the check for updates, which DVC skips when `CI` is set."""


def find_project_root(repository_root: str, relative_path: str) -> Path | None:
    """Return the nearest DVC project directory above `relative_path`, or None if there is none.

    `relative_path` is relative to `repository_root`, which is where the search ends.
    """
    for parent in Path(relative_path).parents:
        directory = Path(repository_root, parent)
        if (directory / ".dvc").is_dir():
            return directory
    return None


def read_tracked_files(
    repository_root: str, relative_path: str, commit_id: str
) -> dict[str, bytes]:
    """Return the content of a file, or of every file in a directory, from DVC's local cache.

    Args:
        repository_root: The top-level directory of the git repository.
        relative_path: The file or directory, relative to `repository_root`.
        commit_id: The git commit whose version to read.

    Returns:
        The content of each file, by its path relative to `repository_root`. It is empty if the
        path is in no DVC project, or if `dvc get` fails.

    Raises:
        GateError: If the path is in a DVC project, but `dvc` cannot be run.
    """
    project_root = find_project_root(repository_root, relative_path)
    if project_root is None:
        return {}
    with TemporaryDirectory() as temporary_directory:
        config_path = Path(temporary_directory, "config")
        config_path.write_text(_OFFLINE_CONFIG)
        output_path = Path(temporary_directory, "out")
        path_in_project = Path(os.path.relpath(Path(repository_root, relative_path), project_root))
        options = [f"--rev={commit_id}", f"--out={output_path}", f"--config={config_path}"]
        try:
            process = subprocess.run(
                ["dvc", "get", *options, "--", str(project_root), path_in_project.as_posix()],
                cwd=temporary_directory,
                capture_output=True,
                env=build_subprocess_environment(**_OFFLINE_ENVIRONMENT),
            )
        except OSError as error:
            message = (
                f"{relative_path} is not in git,"
                f" and dvc cannot be run to look for it: {error.strerror}"
            )
            raise GateError(message, "--base-ref", "install DVC") from None
        if process.returncode != 0:
            return {}

        if output_path.is_file():
            files = [output_path]
        else:
            files = [path for path in output_path.rglob("*") if path.is_file()]
        return {
            Path(relative_path, file.relative_to(output_path)).as_posix(): file.read_bytes()
            for file in files
        }
