"""Trains teachers with the preset auto, and a student of each."""

from pathlib import Path

from experiments import argument_parser, complete, markdown, repeats
from field import field_run

from cmt_plugin.evaluation.repeats import mean_of, paired_difference

# The student's settings were chosen on fold 1 of the soundscapes.
REPEATS = {
    "plain-auto": [2, 3, 4],
    "birds-auto": [1, 2, 3],
    "birds-birdnet": [1],
}
FIGURES = {"intersection_f1": "F1", "event_f1": "Event F1", "psds1": "PSDS1"}


def main() -> None:
    """Runs what is missing and has its corpus, and prints the table."""
    parser = argument_parser(__doc__, "distillation.json")
    parser.add_argument("--birds", type=Path, help="that corpus's folder")
    parser.add_argument("--birdnet", type=Path, help="that encoder's file")
    options = parser.parse_args()
    has_data = {
        "plain-auto": options.soundbank,
        "birds-auto": options.birds,
        "birds-birdnet": options.birds and options.birdnet,
    }
    names = filter(has_data.get, REPEATS)
    teachers = [field_run(name, n) for name in names for n in REPEATS[name]]
    complete(teachers, options)
    students = (
        field_run(f"{run.corpus}-auto", run.fold)._replace(
            name=f"{run.name}-student"
        )
        for run in teachers
    )
    models = (
        f"{{work}}/{options.records.stem}/{r.key}/model" for r in teachers
    )
    records = complete(
        [
            run._replace(settings={**run.settings, "teachers": model})
            for run, model in zip(students, models)
        ],
        options,
    )
    rows = [["Teacher", "Figure", "Teacher's", "Student's", "Difference"]]
    for name in REPEATS:
        large = repeats(records, name, "exported")
        small = repeats(records, f"{name}-student", "exported")
        for figure, title in FIGURES.items():
            means = (
                mean_of(r, figure).with_deviation(3) for r in (large, small)
            )
            gap = paired_difference(small, large, figure).with_error()
            rows.append([name, title, *means, gap])
    print(markdown(rows))


if __name__ == "__main__":
    main()
