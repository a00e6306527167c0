# The settings that cmt-sed train adds to those of the recipe's cmt.yaml. Its
# --help shows each one's comment. A _tsv is label files, or folders of them.
strong_tsv: null  # Labels with times, in any format
strong_folder: null  # Their audio; by default it lies beside them
weak_tsv: null  # Labels without times
weak_folder: null  # Their audio
unlabeled_folder: null  # Audio without labels
valid_tsv: null  # Labels for validation; by default, a tenth is held out
valid_folder: null  # Their audio
test_tsv: null  # Labels for the final figures
test_folder: null  # Their audio
channel: null  # The channel to use, from 1; by default all are averaged
teachers: null  # Model folders, whose scores a small, fast model learns from
label_column: null  # The column that holds the class
columns: null  # What columns hold, such as onset=Start,duration=Length
classes: null  # Those to keep, such as wren,cuckoo; by default all
rename_classes: null  # Such as wren=bird,cuckoo=bird
class_name: null  # The one class of labels that name none
time_unit: null  # s, ms or samples, for tables that do not state theirs
point_seconds: null  # The length to give events that are instants
