_target_: recurrent.Recurrent
