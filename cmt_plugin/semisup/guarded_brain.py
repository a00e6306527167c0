"""A Brain whose networks a non-finite loss cannot damage."""

import logging
from typing import Any

import speechbrain as sb
import torch
from torch import Tensor

from cmt_plugin.errors import InputError
from cmt_plugin.semisup.processes import sum_over_processes

logger = logging.getLogger(__name__)


class GuardedBrain(sb.Brain):
    """Skips a batch whose loss or gradient is not finite, in every process.

    A skipped batch leaves weights, optimiser and buffers as they were, and
    does not reach ``on_fit_batch_end``. That hook's ``should_step`` is true
    only when the optimiser did step. More than ``nonfinite_patience`` skips in
    a row stop the run. A batch waits for the device once.
    """

    skipped_in_a_row = 0

    def running_statistics(self) -> list[Tensor]:
        """The tensors that a forward pass changes, such as BatchNorm's."""
        return list(self.modules.buffers())

    def fit_batch(self, batch: Any) -> Tensor:
        """Trains on one batch, and returns its loss on the CPU."""
        should_step = self.step % self.grad_accumulation_factor == 0
        self.on_fit_batch_start(batch, should_step)
        statistics = [tensor.clone() for tensor in self.running_statistics()]

        with self.no_sync(not should_step):
            with self.training_ctx:
                outputs = self.compute_forward(batch, sb.Stage.TRAIN)
                loss = self.compute_objectives(outputs, batch, sb.Stage.TRAIN)
            self.scaler.scale(loss / self.grad_accumulation_factor).backward()

        mean_loss, gradient_is_finite = self._inspect(loss)
        # In fp16, overflowing gradients are how the scaler finds its scale.
        usable = gradient_is_finite or self.scaler.is_enabled()
        if not (usable and mean_loss.isfinite()):
            self._skip_batch(statistics)
            return torch.tensor(torch.nan)

        self.skipped_in_a_row = 0
        if should_step:
            self.optimizers_step()
            if not gradient_is_finite:
                self.optimizer_step -= 1
        stepped = should_step and gradient_is_finite
        self.on_fit_batch_end(batch, outputs, loss, stepped)
        return mean_loss

    def optimizers_step(self) -> None:
        """Clips all of an optimiser's groups; SpeechBrain takes the first."""
        for optimizer in (self.optimizers_dict or {}).values():
            groups = optimizer.param_groups
            if len(groups) > 1 and self.max_grad_norm < torch.inf:
                weights = (w for group in groups for w in group["params"])
                gradients = [w.grad for w in weights if w.grad is not None]
                norm = torch.nn.utils.get_total_norm(gradients)
                # The gradients are still scaled.
                limit = self.scaler.scale(
                    torch.full_like(norm, self.max_grad_norm)
                )
                share = (limit / (norm + 1e-6)).clamp(max=1)
                for gradient in gradients:
                    gradient.mul_(share)
        super().optimizers_step()

    def _should_save_intra_epoch_ckpt(self, *since_last: float) -> bool:
        """Waits for an optimiser step, since gradients are not saved."""
        stepped = self.step % self.grad_accumulation_factor == 0
        return stepped and super()._should_save_intra_epoch_ckpt(*since_last)

    def _inspect(self, loss: Tensor) -> tuple[Tensor, bool]:
        gradients = [
            p.grad for p in self.modules.parameters() if p.grad is not None
        ]
        norm = torch.nn.utils.get_total_norm(gradients).to(loss.device)
        loss = loss.detach().float()
        report = torch.stack([loss, norm, torch.ones_like(loss)])
        total_loss, norm, n_processes = sum_over_processes(report).cpu()
        return total_loss / n_processes, bool(norm.isfinite())

    def _skip_batch(self, statistics: list[Tensor]) -> None:
        for tensor, before in zip(self.running_statistics(), statistics):
            tensor.copy_(before)
        self.zero_grad(set_to_none=True)
        self.skipped_in_a_row += 1
        if self.skipped_in_a_row > self.nonfinite_patience:
            raise InputError(
                f"The loss was not finite for {self.skipped_in_a_row} batches "
                "in a row, so training stopped. The checkpoints are intact. "
                "Try a lower learning rate, or --precision fp32."
            )
        logger.warning("Skipped a batch whose loss or gradient is not finite.")
