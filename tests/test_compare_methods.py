from pathlib import Path


def test_differences_are_paired_by_fold(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from compare_methods import summary

    def record(psds):
        plain = {"psds1": psds, "psds2": 2 * psds}
        tuned = {"psds1": psds + 0.05, "psds2": psds}
        return {"source": "student", "student": plain, "exported": tuned}

    figures = {"mean_teacher": [0.1, 0.3], "cmt_plus": [0.12, 0.34]}
    records = {
        f"{name}/fold{fold}": record(psds)
        for name, folds in figures.items()
        for fold, psds in enumerate(folds, 1)
    }
    assert summary(records, "student").splitlines()[-1] == (
        "| cmt_plus | 2 | 0.230 | 0.460 | +0.030 ± 0.010 | +0.060 ± 0.020 |"
    )
    assert summary(records, "exported").splitlines()[-1] == (
        "| cmt_plus | 2 | 0.280 | 0.230 | +0.030 ± 0.010 | +0.030 ± 0.010 "
        "| +0.050 ± 0.000 | -0.230 ± 0.110 |"
    )
