# Orders that arrive through the camera.
defaults: [scene_text]
