# yamllint disable
end-of-epoch: true
epoch: 1
release_rules: false
selection: 1.0
unixtime: 1798618702.4623816
validation_set: 0
