"odd (100%)":
  _target_: troublemakers.Say
  text: "pay \\${seeds} for the ball"
