"""Running a graph from quantization.py in ONNX Runtime."""

import torch
from torch import Tensor

PROVIDERS = ["CPUExecutionProvider"]


class Int8Network:
    """Is called like the `Network` that it was made from. Threads may share it."""

    def __init__(self, graph: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # See threads.py.
        try:
            self.session = onnxruntime.InferenceSession(graph, options, PROVIDERS)
        except Exception as error:  # ONNX Runtime has no one class for its errors.
            raise ValueError(str(error)) from None

    @classmethod
    def of(cls, graph: bytes) -> "Int8Network | None":
        """None for the empty graph, which stands for a network that has no int8 form."""
        return cls(graph) if graph else None

    def __call__(self, images: Tensor) -> tuple[Tensor, ...]:
        # One at a time, as the images of a batch would share the scales of their rounding.
        pixels = images.detach().float().contiguous().numpy()
        outputs = [self.session.run(None, {"image": image[None]}) for image in pixels]
        return tuple(
            torch.cat([*map(torch.from_numpy, parts)]) for parts in zip(*outputs, strict=True)
        )
