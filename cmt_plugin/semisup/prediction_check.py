"""Clear messages for the usual ways of misusing a consistency loss."""

from torch import Tensor

from cmt_plugin.semisup.prediction import Prediction, real_frames


class PredictionCheck:
    """Checks one network's predictions.

    Shapes are checked on every call. Reading values would stall an
    accelerator, so there they are checked on the first call only.

    Arguments
    ---------
    role : str
        Whose predictions these are, for the messages.
    single_label : bool
        Whether they are log-softmax outputs, and not probabilities.
    """

    def __init__(self, role: str, single_label: bool = False) -> None:
        self.role, self.single_label = role, single_label
        self.has_read_values = False

    def __call__(self, prediction: Prediction, lengths: Tensor | None) -> None:
        """Raises if the prediction cannot be what the losses expect."""
        if not isinstance(prediction, Prediction):
            raise TypeError(
                f"The {self.role}'s output must be a Prediction(clip, frame), "
                f"not a {type(prediction).__name__}."
            )
        outputs = [output for output in prediction if output is not None]
        if not outputs:
            raise ValueError(f"The {self.role}'s Prediction is empty.")
        self._check_shapes(prediction)
        if lengths is not None and lengths.shape != outputs[0].shape[:1]:
            raise ValueError(
                f"lengths must hold one value for each of {len(outputs[0])} "
                f"clips, but has shape {list(lengths.shape)}."
            )
        if outputs[0].is_cpu or not self.has_read_values:
            self._check_values(outputs, lengths)
            self.has_read_values = True

    def _check_shapes(self, prediction: Prediction) -> None:
        clip, frame = prediction
        expected = (
            f"The {self.role}'s clip output must be [batch, classes] and its "
            "frame output [batch, frames, classes]"
        )
        for name, output, n_axes in ("clip", clip, 2), ("frame", frame, 3):
            if output is not None and output.dim() != n_axes:
                raise ValueError(f"{expected}; {name} is {list(output.shape)}.")
        if clip is None or frame is None or frame.shape[::2] == clip.shape:
            return
        swapped = frame.shape[:2] == clip.shape
        raise ValueError(
            f"{expected}; they are {list(clip.shape)} and {list(frame.shape)}."
            + (" The axes look swapped: use frame.transpose(1, 2)." * swapped)
        )

    def _check_values(
        self, outputs: list[Tensor], lengths: Tensor | None
    ) -> None:
        if lengths is not None and ((lengths < 0) | (lengths > 1)).any():
            raise ValueError(
                "lengths must be relative, from 0 to 1: divide frame counts "
                "by the padded length."
            )
        for output in outputs:
            if output.dim() == 3:
                output = output[real_frames(output, lengths)[..., 0]]
            # NaN passes: it makes the loss NaN, and the step is skipped.
            if self.single_label:
                if (output > 0).any():
                    raise ValueError(
                        f"With single_label, the {self.role}'s outputs must "
                        "come from a log-softmax, but some are above 0."
                    )
            elif ((output < 0) | (output > 1)).any():
                advice = (
                    "If they come from a log-softmax, give the loss "
                    "single_label=True."
                    if (output <= 0).all() and output.logsumexp(-1).min() > -0.1
                    else "If they are logits, apply a sigmoid; or, if exactly "
                    "one class is right, a log-softmax with single_label=True."
                )
                raise ValueError(
                    f"The {self.role}'s outputs must be probabilities, but "
                    f"some lie outside [0, 1]. {advice}"
                )
