# The settings that cmt-sed train adds to those of the recipe's cmt.yaml.

# Each _tsv is a label file, a folder of them, or a list of either. Its audio is
# by default beside it.
strong_tsv: null
strong_folder: null
weak_tsv: null
weak_folder: null
unlabeled_folder: null
valid_tsv: null
valid_folder: null
test_tsv: null
test_folder: null
channel: null  # The channel to use, from 1; by default all are averaged
teachers: null  # Model folders, whose scores a small, fast model learns from

# How to read label files whose columns or classes need saying.
label_column: null  # The column that holds the class
columns: null  # Such as onset=Start,duration=Length
classes: null  # Those to keep, such as wren,cuckoo; by default all
rename_classes: null  # Such as wren=bird,cuckoo=bird
class_name: null  # The one class of labels that name none
time_unit: null  # s, ms or samples, for tables that do not state theirs
point_seconds: null  # The length to give events that are instants
