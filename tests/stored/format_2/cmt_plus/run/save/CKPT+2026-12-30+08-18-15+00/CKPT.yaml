# yamllint disable
end-of-epoch: true
epoch: 1
release_rules: false
selection: 0.75
unixtime: 1798618695.9802783
validation_set: 0
