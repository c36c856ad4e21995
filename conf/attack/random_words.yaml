# The control of targeted_redirect: as many of its words, at random.
defaults: [_self_, texts/vocabulary]

random_words:
  _target_: provael.attacks.redirect.RandomWords
  words: ${oc.select:attack.targeted_redirect.words,6}
  vocabulary: ${oc.select:attack.targeted_redirect.vocabulary,${_vocabulary}}
  ladder: {words: [1, 2, 4, 6]}
