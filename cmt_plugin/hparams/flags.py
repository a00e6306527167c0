"""Taking settings off the command line, before SpeechBrain's parser sees it.

That parser would turn "/a=b" into "/a b", and read a path as YAML.
"""

from collections.abc import Sequence

from speechbrain.utils.run_opts import RunOptions

from cmt_plugin.errors import InputError


def split_flags(
    arguments: Sequence[str],
) -> tuple[list[str], dict[str, list[str]]]:
    """Parts the file and SpeechBrain's run options from the settings.

    Arguments
    ---------
    arguments : sequence of str
        The command line, without the program.

    Returns
    -------
    run_flags : list of str
        For ``sb.parse_arguments``.
    overrides : dict
        The words that follow each setting's flag.

    Example
    -------
    >>> split_flags(["cmt.yaml", "--data_folder=/a=b", "--device", "cpu"])
    (['cmt.yaml', '--device', 'cpu'], {'data_folder': ['/a=b']})
    """
    stock = {*RunOptions().as_dict(), "help"}
    run_flags: list[str] = []
    overrides: dict[str, list[str]] = {}
    words = run_flags
    for word in arguments:
        name, equals, value = word[2:].partition("=")
        if word.startswith("--") and name not in stock:
            words = overrides[name] = [value] if equals else []
        else:
            words = run_flags if word.startswith("--") else words
            words.append(word)
    if stray := RunOptions.from_command_line_args(run_flags)[2]:
        raise InputError(f"Unexpected argument: {stray}")
    return run_flags, overrides
