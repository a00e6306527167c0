# Generated 2026-12-27 from:
# /cmt-sed/recipes/DESED/hparams/cmt.yaml
# yamllint disable
# ############################################################################
# Semi-supervised sound event detection with Confident Mean Teacher.
# Any key can be set on the command line: --method mean_teacher --lr 0.002
# `choose` picks, from its table, the entry that its first argument names.
# ############################################################################

seed: 1
__set_seed: !apply:speechbrain.utils.seed_everything [1, false]

# ################################## Data ####################################

# DESED, or a corpus in its layout. With no path at all, a demo is synthesised.
data_folder:
strong_real: false  # Add DESED's strongly labelled real clips
test_set: dev  # dev or public

# Your own tables and audio. A table's audio is by default beside it.
strong_tsv: &id001 !new:pathlib.Path [corpus/strong.tsv]
strong_folder: &id002 !new:pathlib.Path [corpus/strong]
weak_tsv: &id003 !new:pathlib.Path [corpus/weak.tsv]
weak_folder: &id004 !new:pathlib.Path [corpus/weak]
unlabeled_folder: &id005 !new:pathlib.Path [corpus/unlabeled]
valid_tsv:
valid_folder:
test_tsv: &id006 !new:pathlib.Path [corpus/test.tsv]
test_folder: &id007 !new:pathlib.Path [corpus/test]
valid_share: 0.1  # Held out where there are no validation labels

data_paths: &id008
  data_folder:
  strong_tsv: *id001
  strong_folder: *id002
  weak_tsv: *id003
  weak_folder: *id004
  unlabeled_folder: *id005
  valid_tsv:
  valid_folder:
  test_tsv: *id006
  test_folder: *id007
demo: !apply:cmt_plugin.settings.none_given [*id008]
demo_size: 1.0
corpus: !apply:cmt_plugin.settings.corpus_name [*id008]

prepare_only: false
cache_folder:       # By default, cache/ in the output folder
cache_audio: false  # Resample every file once, instead of at each use

# ############################# The experiment ###############################

# full (the DCASE 2023 baseline's setting) or small (minutes on a CPU)
preset: small
# cmt, cmt_plus, mean_teacher, pi_model, temporal_ensembling or supervised
method: temporal_ensembling
network: crnn  # crnn, fdy or mfd

output_folder: !new:pathlib.Path [temporal_ensembling]
sample_rate: 8000
window_seconds: 2.0
n_fft: 512
hop_length: 256
n_mels: 16

features: &id015 !new:cmt_plugin.MelMagnitudes
  sample_rate: 8000
  n_fft: 512
  hop_length: 256
  n_mels: 16

# ################################# Network ##################################

# The published dynamic networks are twice as wide as the CRNN.
width: !apply:cmt_plugin.choose
- small
- small: small
  full: !apply:cmt_plugin.choose
  - crnn
  - {crnn: full, fdy: double, mfd: double}
channels: &id009 [4, 8]
rnn_size: 8
rnn_layers: &id012 !apply:cmt_plugin.choose [small, {full: 2, small: 1}]
time_pooling: &id010 [2, 1]
frequency_pooling: &id011 [2, 2]
dropout: &id013 !apply:cmt_plugin.choose [small, {full: 0.5, small: 0.25}]

# A factory, because the classes are known only once the labels are read.
build_network: !name:cmt_plugin.CRNN
  n_mels: 16
  channels: *id009
  time_pooling: *id010
  frequency_pooling: *id011
  convolution: !apply:cmt_plugin.choose
  - crnn
  - crnn: !name:torch.nn.Conv2d {kernel_size: 3, padding: 1}
    fdy: !name:cmt_plugin.FrequencyDynamicConvolution
    mfd: !name:cmt_plugin.MultiDimensionalDynamicConvolution
  context_gating: !apply:cmt_plugin.choose
  - crnn
  - {crnn: false, fdy: true, mfd: true}
  rnn_class: !apply:cmt_plugin.choose
  - small
  - full: !name:torch.nn.GRU
    small: !name:torch.nn.LSTM
  rnn_size: 8
  rnn_layers: *id012
  dropout: *id013
  initial_probability: !apply:cmt_plugin.choose
  - small
  - {full: 0.5, small: 0.1}
grid: &id014 !new:cmt_plugin.FrameGrid
  sample_rate: 8000
  hop_length: 256
  columns_per_frame: !apply:math.prod [*id010]
  window_seconds: 2.0

# ############################### Augmentation ###############################

# Shares of batches and of clips, then lengths in frames. 0 turns one off.
mixup: 0.5
filter_augment: &id017 !apply:cmt_plugin.choose

# ################################## Method ##################################

- small
- {full: 0.0, small: 1.0}
time_shift: 5
time_mask: 3
# A stored frame target fits only the clip as it was.
keep_unlabeled: &id016 !apply:operator.eq [temporal_ensembling, 
    temporal_ensembling]

views: !new:cmt_plugin.training.views.ViewMaker
  grid: *id014
  features: *id015
  shared:
  - !new:cmt_plugin.nnet.augment.Mixup
    probability: 0.5
    alpha: 0.2
  - !new:cmt_plugin.nnet.augment.TimeShift
    grid: *id014
    max_frames: 5
    labeled_only: *id016
  - !new:cmt_plugin.nnet.augment.TimeMask
    grid: *id014
    max_frames: 3
    labeled_only: *id016
  noise: !new:cmt_plugin.nnet.augment.FilterAugment
    probability: *id017
ema_decay: &id018 !apply:cmt_plugin.choose [small, {full: 0.999, small: 0.99}]
ensemble_decay: 0.6
clip_threshold: 0.5
frame_threshold: 0.5
pseudo_label_median_frames: 7  # One odd length, or one for each class
doubt_margins: &id021 [0.3, 0.4] # cmt_plus skips clips this near its threshold
# CMT rewards only positives, and collapses at Mean Teacher's weight.
consistency_weight: &id020 !apply:cmt_plugin.choose
- temporal_ensembling
- cmt: 0.2
  cmt_plus: 1.0
  mean_teacher: 2.0
  pi_model: 2.0
  temporal_ensembling: 2.0
  supervised: 0.0

averaged_teacher: &id019 !new:cmt_plugin.AveragedTeacher [*id018]

chosen_method: !apply:cmt_plugin.choose
- temporal_ensembling
- cmt: !new:cmt_plugin.Method
    targets: *id019
    consistency: !new:cmt_plugin.ConfidentConsistencyLoss
      labeler: !new:cmt_plugin.ConfidentPseudoLabeler
        clip_threshold: 0.5
        frame_threshold: 0.5
        median_frames: 7
    weight: *id020
  cmt_plus: !new:cmt_plugin.Method
    targets: *id019
    consistency: !new:cmt_plugin.ConfidentConsistencyLoss
      labeler: !new:cmt_plugin.MatchedPseudoLabeler
        median_frames: 7
        doubt_margins: *id021
    weight: *id020
  mean_teacher: !new:cmt_plugin.Method
    targets: *id019
    consistency: !new:cmt_plugin.MSEConsistencyLoss
    weight: *id020
  pi_model: !new:cmt_plugin.Method
    targets: !new:cmt_plugin.SecondPass
    consistency: !new:cmt_plugin.MSEConsistencyLoss
    weight: *id020
  temporal_ensembling: !new:cmt_plugin.Method
    targets: !new:cmt_plugin.TemporalEnsemble [0.6]
    consistency: !new:cmt_plugin.MSEConsistencyLoss
    weight: *id020
  supervised: !new:cmt_plugin.Method
    weight: 0.0

# ################################# Training #################################

# Strong, weak and unlabelled clips in each process's batch
batch_sizes: [2, 2, 2]
min_steps_per_epoch: 6
clip_loss_on_strong: !apply:cmt_plugin.choose
- small
- {full: false, small: true}
schedule_epochs: 2
number_of_epochs: 1
lr: &id022 !apply:cmt_plugin.choose [small, {full: 0.001, small: 0.003}]
lr_ramp: &id023 !apply:cmt_plugin.choose [small, {full: 0.25, small: 0.02}]
final_lr: &id024 !apply:cmt_plugin.choose [small, {full: 1.0, small: 0.1}]
consistency_ramp: &id025 !apply:cmt_plugin.choose
- small
- {full: 0.25, small: 0.4}
schedule: !new:cmt_plugin.training.schedule.Schedule
  epochs: 2
  lr: *id022
  lr_ramp: *id023
  final_lr: *id024
  consistency_ramp: *id025
epoch_counter: !new:speechbrain.utils.epoch_loop.EpochCounter
  limit: 1
opt_class: !name:torch.optim.Adam
  fused: true
max_grad_norm: .inf  # No clipping
ckpt_interval_minutes: 0  # Above 0, also saves within an epoch

# ################################# Scoring ##################################

median_frames: 7  # One odd length, or one for each class
tune_postprocessing: true  # For the exported model, on validation data
eval_batch_size: 24

# ################################## Speed ###################################

num_workers: 0     # By default half of the cores, up to 4
keep_freed_memory: false # Have glibc reuse large blocks between steps
