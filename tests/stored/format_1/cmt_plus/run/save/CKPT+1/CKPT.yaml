# yamllint disable
end-of-epoch: true
epoch: 1
selection: 0.0
unixtime: 1798373138.913663
