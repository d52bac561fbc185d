"""Opening a model on onnxruntime. Graphs are kept in files, as `onnx` itself takes a second to import."""

from pathlib import Path

import onnxruntime


def session_options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # every input has a new length, and each plan would take new memory
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def open_session(
    model: Path, options: onnxruntime.SessionOptions | None = None
) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
