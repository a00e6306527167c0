# The DCASE 2023 task 4 baseline: a CRNN with Mean Teacher. Its README gives
# PSDS1 0.359 and PSDS2 0.562 on dev-test; we have not run this on DESED.
# Unlike it, we scale features over a clip's real frames alone, choose the epoch
# by average precision, and count the false alarms in clips without events.
method: mean_teacher
