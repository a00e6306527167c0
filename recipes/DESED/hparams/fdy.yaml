# FDY-CRNN with Mean Teacher (Nam et al., 2022). FDY-SED's README gives PSDS1
# 0.452 and PSDS2 0.670 on dev-test, as the best of 16 and with clip masking; we
# have not run this on DESED. It differs as baseline.yaml does, and in details of
# the scaling and the augmentation, which README.md lists.
method: mean_teacher
network: fdy
he_init: True
scale_bands: True
weak_loss_weight: 0.5

mixup: 1.0
filter_augment: 1.0
time_shift: 39
time_mask: 31
mask_strong_only: True

# For DESED's classes, in alphabetical order. The demo has other ones.
median_frames: !applyref:cmt_plugin.choose
  [!ref <demo>, {True: 7, False: [5, 11, 5, 5, 5, 67, 61, 49, 5, 17]}]
