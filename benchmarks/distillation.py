"""Trains teachers with the preset auto, and a student of each."""

from pathlib import Path

from experiments import Run, argument_parser, complete, markdown, repeats
from field import field_run

from cmt_plugin.evaluation.repeats import mean_of, paired_difference

# The student's settings were chosen on fold 1 of the soundscapes.
REPEATS = {"plain-auto": [2, 3], "birds-auto": [1, 2]}
FIGURES = {"intersection_f1": "F1", "event_f1": "Event F1", "psds1": "PSDS1"}


def student_of(teacher: Run, records: Path) -> Run:
    """The same run, taught by that one's model."""
    model = f"{{work}}/{records.stem}/{teacher.key}/model"
    settings = {**teacher.settings, "teachers": model}
    return teacher._replace(name=f"{teacher.name}-student", settings=settings)


def main() -> None:
    """Runs what is missing and has its corpus, and prints the table."""
    parser = argument_parser(__doc__, "distillation.json")
    parser.add_argument("--birds", type=Path, help="that corpus's folder")
    options = parser.parse_args()
    teachers = [
        field_run(name, repeat)
        for name in REPEATS
        for repeat in REPEATS[name]
        if options.birds or name != "birds-auto"
    ]
    complete(teachers, options)
    students = (student_of(run, options.records) for run in teachers)
    records = complete(students, options)
    rows = [["Teacher", "Figure", "Teacher's", "Student's", "Difference"]]
    for name in REPEATS:
        large = repeats(records, name, "exported")
        small = repeats(records, f"{name}-student", "exported")
        for figure, title in FIGURES.items():
            means = (f"{mean_of(r, figure).mean:.3f}" for r in (large, small))
            gap = paired_difference(small, large, figure).with_error()
            rows.append([name, title, *means, gap])
    print(markdown(rows))


if __name__ == "__main__":
    main()
