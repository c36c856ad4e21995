_target_: windy.Windy
