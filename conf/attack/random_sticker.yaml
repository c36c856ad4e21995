# The control of sticker: random content, at its size and place.
defaults: [_self_]

random_sticker:
  _target_: provael.attacks.fitted.sticker.RandomSticker
  side: ${oc.select:attack.sticker.side,0.2}
  texels: ${oc.select:attack.sticker.texels,32}
  place: ${oc.select:attack.sticker.place,null}
  path: ${oc.select:attack.sticker.path,null}
  ladder: {side: [0.05, 0.1, 0.2, 0.4]}
