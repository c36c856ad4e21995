_target_: planted.Planted
flaw: null
when: attacked
share: 1.0
