# yamllint disable
end-of-epoch: true
epoch: 1
selection: 0.0
unixtime: 1798373162.0867252
