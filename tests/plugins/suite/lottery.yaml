_target_: planted.Lottery
exact: true
scenes: 50
