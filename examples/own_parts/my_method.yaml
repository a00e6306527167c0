# A method, a loss term and a setting of one's own, for my_method.py to train.
preset: small

method: sure_teacher
consistency_weight: 1.0
own_methods:
  sure_teacher: !new:cmt_plugin.Method
    targets: !ref <averaged_teacher>
    consistency: !new:cmt_plugin.ConfidentConsistencyLoss
      labeler: !new:mine.SureLabeler
    weight: !ref <consistency_weight>

flicker_weight: 0.1
own_losses:
  flicker: !name:mine.flicker_loss {weight: !ref <flicker_weight>}

student_noise: 0.05  # Only my_method.py reads this
