"""Telling a file's format, and naming the formats that are not read."""

import re

from cmt_plugin.data.tables import read_text
from cmt_plugin.field.labels.formats import (
    elan,
    headed,
    headerless,
    json_files,
    nist,
    textgrid,
)
from cmt_plugin.field.labels.headers import open_table
from cmt_plugin.field.labels.label_file import LabelFile
from cmt_plugin.field.labels.refusals import not_read

_SPREADSHEET = "a spreadsheet", 'Save it as "CSV UTF-8"'
_SONIC_VISUALISER = (
    "Sonic Visualiser's own file",
    'Choose "Export Annotation Layer" for regions, and save it as CSV',
)
# What each is, and the export that is read.
OTHER_FORMATS = {
    ".xlsx": _SPREADSHEET,
    ".xls": _SPREADSHEET,
    ".ods": _SPREADSHEET,
    ".svl": _SONIC_VISUALISER,
    ".sv": _SONIC_VISUALISER,
}
_AUDACITY = "an Audacity project", 'Choose "Export Labels"'
_NOT_SEARCHED_FOR = {".aup": _AUDACITY, ".aup3": _AUDACITY}
_PRAAT = "a Praat file of another kind", "Save the TextGrid as a text file"
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_XML_START = re.compile(r"\s*<(\?xml|!DOCTYPE|sv>|ANNOTATION_DOCUMENT)")
_PRAAT_START = re.compile(r'.{0,20}"(ooTextFile|Praat chronological)')


def read_content(source: LabelFile) -> None:
    """Adds a file's labels, or refuses it with the way to have it read."""
    path, suffix = source.path, source.path.suffix.lower()
    other = (OTHER_FORMATS | _NOT_SEARCHED_FOR).get(suffix)
    if other and path.is_file():
        raise not_read(source, *other)
    text = read_text(path)
    if textgrid.is_textgrid(text):
        textgrid.read(source, text)
    elif _PRAAT_START.match(text):
        raise not_read(source, *_PRAAT)
    elif _XML_START.match(text) or suffix == ".eaf":
        elan.read_document(source, text)
    elif _JSON_START.match(text) or suffix in (".json", ".jams"):
        json_files.read(source, text)
    elif nist.is_rttm(text):
        nist.read_rttm(source, text)
    elif suffix == ".ctm" or nist.is_ctm(text):
        nist.read_ctm(source, text)
    else:
        source.load(open_table(path, text, source.options))
        (headed if source.has_header else headerless).read(source)
