preset: "auto"                  # It chose:
encoder: "none"                 # You gave this.
sample_rate: 4000               # The events lie from 397 to 1,587 Hz.
f_max: 1984                     # Just above them.
f_min: 317                      # Just below them.
hop_length: 64                  # Recordings last 2 s, so a frame is about 16 ms.
window_seconds: 2.0             # The labelled recordings are no longer.
n_fft: 128                      # It spans a frame or two.
n_mels: 48                      # As many as that resolves, to 64.
noise_quantile: 0.0             # Long events would be taken for background.
median_frames: 31               # It keeps short events and pauses.
pseudo_label_median_frames: 31  # It keeps short events and pauses.
time_shift: 63                  # Half of a window.
method: "cmt_plus"              # There are 16 s of unlabelled audio, to 16 s with labels.
batch_sizes: [6, 0, 8]          # There are 8 strong windows and 0 weak clips.
rare_class_share: 0.1           # A class in fewer of the labelled windows is repeated.
min_steps_per_epoch: 2          # You gave this.
schedule_epochs: 1              # You gave this.
unlabeled_frequencies: null     # Too few recordings to tell from the labels'.
