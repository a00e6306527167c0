import copy
import math
from functools import partial

import pytest
import speechbrain as sb
import torch
from speechbrain.utils.checkpoints import Checkpointer
from torch import nn
from torch.nn.utils import parameters_to_vector

from cmt_plugin import (
    AveragedTeacher,
    InputError,
    MeanTeacherBrain,
    Method,
    MSEConsistencyLoss,
    Prediction,
    SecondPass,
    TemporalEnsemble,
    TrainingSummary,
    Views,
)


class Tagger(MeanTeacherBrain):
    """Two labelled rows, then unlabelled ones. Records the student's path."""

    def make_views(self, batch, stage):
        x, labels = batch
        ids = torch.arange(len(x) - len(labels))
        return Views(x, x + 0.1, labels, unlabeled_ids=ids)

    def predict(self, network, inputs, lengths):
        return Prediction(clip=network(inputs).sigmoid())

    def supervised_losses(self, student, views):
        return {"tags": (student.clip[:2] - views.labels).square().mean()}

    def optimizers_step(self):
        super().optimizers_step()
        self.path.append(weights(self.networks["student"]))


def weights(network):
    return parameters_to_vector(network.parameters()).detach().clone()


def tagger(targets, modules=None, checkpointer=None, ramp_steps=0, **run_opts):
    network = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3))
    brain = Tagger(
        modules or {"student": network},
        partial(torch.optim.Adam, lr=0.1),
        run_opts={"device": "cpu", "noprogressbar": True, **run_opts},
        checkpointer=checkpointer,
        method=Method(targets, MSEConsistencyLoss(), weight=2.0),
        ramp_steps=ramp_steps,
    )
    brain.path = [weights(brain.networks["student"])]
    return brain


def batches(count):
    return [(torch.randn(6, 4), torch.rand(2, 3)) for _ in range(count)]


def fit(brain, data):
    loader = torch.utils.data.DataLoader(data, batch_size=None)
    brain.fit(range(1), loader)


@pytest.mark.parametrize("accumulation", [1, 3])
def test_the_teacher_is_the_closed_form_average(accumulation):
    brain = tagger(AveragedTeacher(0.8), grad_accumulation_factor=accumulation)
    fit(brain, batches(12 * accumulation))

    path = torch.stack(brain.path)
    assert len(path) == 13
    # The decay reaches 0.8 at step 4. Until then the teacher is a plain mean.
    expected = 0.8**8 * path[:5].mean(0)
    expected += sum(0.2 * 0.8 ** (12 - n) * path[n] for n in range(5, 13))
    assert torch.allclose(
        weights(brain.networks["teacher"]), expected, atol=1e-6
    )


def test_the_teacher_gets_no_gradient_and_keeps_its_own_statistics():
    brain = tagger(AveragedTeacher(), grad_accumulation_factor=2)
    brain.on_fit_start()
    brain.step = 1
    brain.fit_batch(batches(1)[0])
    student, teacher = brain.networks.values()
    assert all(p.grad is not None for p in student.parameters())
    assert all(p.grad is None for p in teacher.parameters())
    assert teacher[1].running_mean.any()
    assert not torch.equal(teacher[1].running_mean, student[1].running_mean)


def test_the_total_is_the_supervised_loss_plus_the_ramped_consistency():
    brain = tagger(AveragedTeacher(), {"student": nn.Linear(4, 3)}, None, 100)
    brain.on_fit_start()
    brain.optimizer_step = 25
    [(x, labels)] = batches(1)
    network = copy.deepcopy(brain.networks["student"])
    ours, theirs = network(x).sigmoid(), network(x + 0.1).sigmoid()
    expected = (ours[:2] - labels).square().mean()
    expected += 2 * math.exp(-5 * 0.75**2) * (ours - theirs).square().mean()
    assert brain.fit_batch((x, labels)).item() == pytest.approx(expected.item())


def test_a_checkpoint_restores_the_teacher_too(tmp_path):
    first = tagger(AveragedTeacher(), checkpointer=Checkpointer(tmp_path))
    fit(first, batches(3))
    first.checkpointer.save_checkpoint()
    second = tagger(AveragedTeacher(), checkpointer=Checkpointer(tmp_path))
    second.on_fit_start()
    student, teacher = map(weights, second.networks.values())
    assert torch.equal(student, weights(first.networks["student"]))
    assert torch.equal(teacher, weights(first.networks["teacher"]))
    assert not torch.equal(student, teacher)


def test_a_teacher_that_is_the_student_is_refused():
    network = nn.Linear(4, 3)
    with pytest.raises(ValueError, match="teacher is the student"):
        tagger(AveragedTeacher(), {"student": network, "teacher": network})


@pytest.mark.parametrize("poison", [math.nan, math.inf])
def test_a_non_finite_batch_changes_nothing(poison):
    clean = tagger(AveragedTeacher())
    student = copy.deepcopy(clean.networks["student"])
    poisoned = tagger(AveragedTeacher(), {"student": student})
    data = batches(4)
    bad = torch.full((6, 4), poison), data[0][1]
    fit(clean, data)
    fit(poisoned, [bad, *data[:2], bad, bad, *data[2:], bad])
    torch.testing.assert_close(
        poisoned.modules.state_dict(),
        clean.modules.state_dict(),
        atol=0,
        rtol=0,
    )


def test_several_non_finite_batches_in_a_row_stop_the_run():
    bad = torch.full((6, 4), math.nan), torch.zeros(2, 3)
    with pytest.raises(InputError, match="not finite for 4 batches in a row"):
        fit(tagger(AveragedTeacher()), [bad] * 9)


def test_the_pi_models_target_is_the_student_on_the_other_view():
    brain = tagger(SecondPass(), {"student": nn.Linear(4, 3)})
    [(x, labels)] = batches(1)
    network = copy.deepcopy(brain.networks["student"])
    fit(brain, [(x, labels)])
    expected = (network(x).sigmoid() - network(x + 0.1).sigmoid()).square()
    assert list(brain.networks) == ["student"]
    assert brain.mean_losses()["consistency"] == pytest.approx(
        expected.mean().item()
    )


def test_the_ensemble_is_a_corrected_mean_of_each_clips_own_outputs():
    ensemble = TemporalEnsemble(decay=0.6)
    ensemble.adapt_to(TrainingSummary(torch.zeros(3), None, 5, 7))
    outputs = [Prediction(torch.rand(2, 3), torch.rand(2, 7, 3)) for _ in "abc"]
    for output in outputs:
        seen = Views(torch.zeros(2), None, unlabeled_ids=torch.tensor([4]))
        ensemble.after_batch(output, seen)

    asked = Views(torch.zeros(3), None, unlabeled_ids=torch.tensor([4, 0]))
    targets, lengths = ensemble(None, asked)

    assert lengths.tolist() == [0, 1, 0]
    for level, (a, b, c) in enumerate(zip(*outputs)):
        expected = 0.4 * (0.36 * a + 0.6 * b + c) / (1 - 0.6**3)
        assert torch.allclose(targets[level][1], expected[1], atol=1e-6)


def test_a_hook_without_super_fails_at_the_first_step(monkeypatch):
    monkeypatch.setattr(Tagger, "on_fit_batch_end", lambda *_: None)
    with pytest.raises(RuntimeError, match=r"super\(\).on_fit_batch_end"):
        fit(tagger(AveragedTeacher()), batches(1))


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("calls_hook", [False, True])
def test_an_own_fit_batch_cannot_freeze_the_teacher(
    counts, calls_hook, monkeypatch
):
    def fit_batch(self, batch):
        outputs = self.compute_forward(batch, sb.Stage.TRAIN)
        loss = self.compute_objectives(outputs, batch, sb.Stage.TRAIN)
        loss.backward()
        (self.optimizers_step if counts else self.optimizer.step)()
        if calls_hook:
            self.on_fit_batch_end(batch, outputs, loss, True)
        return loss.detach()

    monkeypatch.setattr(Tagger, "fit_batch", fit_batch)
    brain = tagger(AveragedTeacher())
    if counts and calls_hook:
        fit(brain, batches(2))
        expected = torch.stack(brain.path).mean(0)
        assert torch.allclose(weights(brain.networks["teacher"]), expected)
    else:
        with pytest.raises(RuntimeError, match="teacher"):
            fit(brain, batches(2))


def test_weights_loaded_after_the_brain_is_built_reach_the_teacher():
    brain = tagger(AveragedTeacher(), {"student": nn.Linear(4, 3)})
    pretrained = nn.Linear(4, 3)
    brain.modules.student.load_state_dict(pretrained.state_dict())
    fit(brain, batches(1))
    expected = (weights(pretrained) + brain.path[1]) / 2
    assert torch.allclose(weights(brain.networks["teacher"]), expected)


@pytest.mark.parametrize("wrapped", [False, True])
def test_several_modules_train_as_one_student(wrapped, monkeypatch, tmp_path):
    parts = {"a": nn.Linear(4, 5), "tanh": nn.Tanh(), "b": nn.Linear(5, 3)}
    whole = {"student": copy.deepcopy(nn.Sequential(*parts.values()))}
    data, joined = batches(5), tagger(AveragedTeacher(), whole)
    fit(joined, data)

    def predict(self, network, x, lengths):
        return Prediction(network.b(network.tanh(network.a(x))).sigmoid())

    monkeypatch.setattr(Tagger, "predict", predict)
    brain = tagger(AveragedTeacher(), parts, Checkpointer(tmp_path))
    calls = []
    if wrapped:  # As by DDP, whose wrapper must run to share the gradients
        brain.modules["a"] = nn.Sequential(parts["a"])
        brain.modules.a.register_forward_hook(lambda *_: calls.append(1))
    fit(brain, data)

    assert len(calls) == 5 * wrapped
    for name in "student", "teacher":
        ours, theirs = brain.networks[name], joined.networks[name]
        assert torch.equal(weights(ours), weights(theirs))
    assert "teacher" in brain.checkpointer.save_checkpoint().paramfiles
