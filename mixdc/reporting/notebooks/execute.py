"""Execute one notebook through papermill and write its HTML report."""

import builtins
import logging
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import jupytext
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbconvert.filters import strip_ansi
from nbformat import NotebookNode
from traitlets import Dict, default
from traitlets.config import Config

from mixdc._atomic import validate_output_path, write_atomically
from mixdc.exceptions import InputError
from mixdc.reporting.notebooks.export import render_markdown, render_notebook
from mixdc.reporting.notebooks.parameters import resolve_parameters

_KERNEL_START_TIMEOUT_SECONDS = 300
_MAX_ERROR_LINE_COUNT = 8
# A Unix socket's path is limited to 103 bytes on macOS, and the kernel's file names add about 25.
_MAX_SOCKET_DIRECTORY_BYTES = 70


class NotebookExecutionError(RuntimeError):
    """A cell raised an exception that does not describe invalid input, or the kernel died."""


class _CurrentPythonKernelManager(AsyncKernelManager):
    """Ignore registered kernels: the user's "python3" may be an environment without mixdc."""

    extra_environment = Dict().tag(config=True)

    @default("kernel_spec_manager")
    def _create_kernel_spec_manager(self) -> KernelSpecManager:
        return KernelSpecManager(kernel_dirs=[])

    async def start_kernel(self, **options: object) -> None:  # type: ignore[override]
        await super().start_kernel(**options, env=os.environ | self.extra_environment)


def write_report(
    notebook_path: Path,
    parameters: Mapping[str, object],
    output_path: Path,
    working_directory: Path,
    standalone_title: str = "",
) -> None:
    """Execute a notebook and export it. `output_path` changes only if both steps succeed.

    With a `standalone_title`, the report has that title, and omits code and warnings.
    """
    validate_output_path(output_path)
    notebook = jupytext.read(notebook_path)
    parameters = resolve_parameters(notebook, parameters)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            render_markdown(cell.source)  # Reject an invalid formula before a long execution.
    executed = _execute_notebook(
        notebook, parameters, working_directory, notebook_path, bool(standalone_title)
    )
    write_atomically(output_path, render_notebook(executed, standalone_title).encode())


def _execute_notebook(
    notebook: NotebookNode,
    parameters: Mapping[str, object],
    working_directory: Path,
    notebook_path: Path,
    is_standalone: bool,
) -> NotebookNode:
    name = notebook_path.stem
    # papermill logs each error that it raises, and asyncio logs the cell that Ctrl-C interrupted.
    for logger_name in ("papermill", "asyncio"):
        logging.getLogger(logger_name).setLevel(logging.CRITICAL)
    # A terminal shows one progress bar: the sampler's if standalone, and otherwise papermill's.
    is_terminal = sys.stderr.isatty()
    environment = {} if is_terminal and is_standalone else {"TQDM_DISABLE": "1"}
    # ipykernel sometimes hangs on shutdown and is terminated, which "leaks" tqdm's semaphore.
    warning_filters = [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]
    environment["PYTHONWARNINGS"] = ",".join(filter(None, warning_filters))
    # As in JupyterLab, a notebook can import the modules beside it, and so can joblib's workers.
    import_paths = [str(notebook_path.resolve().parent), os.environ.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, import_paths))
    config = Config(KernelManager=Config(extra_environment=environment))
    is_too_long = len(os.fsencode(tempfile.gettempdir())) > _MAX_SOCKET_DIRECTORY_BYTES
    uses_sockets = os.name == "posix"
    with tempfile.TemporaryDirectory(dir="/tmp" if uses_sockets and is_too_long else None) as path:
        if uses_sockets:  # Sockets in a private directory keep the user's data off TCP.
            config.KernelManager.update(transport="ipc", ip=f"{path}/kernel")
        try:
            executed = papermill.execute_notebook(
                notebook,
                None,
                parameters=dict(parameters),
                kernel_name="python3",
                language="python",
                kernel_manager_class=_CurrentPythonKernelManager,
                config=config,
                # After Ctrl-C, the kernel would log a traceback about its closed sockets.
                extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
                cwd=working_directory,
                stderr_file=sys.stderr,
                start_timeout=_KERNEL_START_TIMEOUT_SECONDS,
                progress_bar=is_terminal and not is_standalone and {"desc": name},
            )
        except papermill.PapermillExecutionError as error:
            raise _translate_error(error, name) from None
        except DeadKernelError:
            raise NotebookExecutionError(
                f"The kernel of {name} died, possibly because it ran out of memory."
            ) from None
    # papermill returns normally after Ctrl-C, without executing the remaining cells.
    if any(cell.metadata.papermill.get("status") != "completed" for cell in executed.cells):
        raise KeyboardInterrupt
    return executed


def _translate_error(error: papermill.PapermillExecutionError, name: str) -> Exception:
    """Return the exception for this process. The kernel reports only the name of the type."""
    if error.ename == InputError.__name__:
        return InputError(error.evalue)
    if issubclass(getattr(builtins, error.ename, object), OSError):
        return OSError(error.evalue)
    lines = str(error.evalue).strip().splitlines()[:_MAX_ERROR_LINE_COUNT]
    translated = NotebookExecutionError(
        f"{name} failed in code cell {error.exec_count}.\n"
        f"{error.ename}: {'\n'.join(lines) or error.source}"
    )
    translated.add_note(strip_ansi("\n".join(error.traceback)))
    return translated
