# Every setting at its default. Keep only the lines that you change.
# Folder of exported weights. Empty: the shipped ones.
models: ""
# What runs the networks.
backend: "auto"
# CPU threads for each camera's networks.
threads: 1

visible:
  # Invert the image first: for black-hot thermal video.
  invert: false
  # Scout confidence from which a place gets a closer look.
  scout_threshold: 0.1
  # Detector confidence from which a target is followed.
  min_confidence: 0.1
  # Most windows examined per frame. Places beyond it are counted.
  max_windows: 256
  # Run the detector on whole frames, as the paper does, in place of scout and windows.
  whole_frame: false

infrared:
  # Invert the image first: for black-hot thermal video.
  invert: false
  # Scout confidence from which a place gets a closer look.
  scout_threshold: 0.1
  # Detector confidence from which a target is followed.
  min_confidence: 0.1
  # Most windows examined per frame. Places beyond it are counted.
  max_windows: 256
  # Run the detector on whole frames, as the paper does, in place of scout and windows.
  whole_frame: false

tracker:
  # Log-odds that a track gathers before it is reported.
  confirm_evidence: 4.0
  # Seconds for which an unseen track is reported where it is predicted.
  coast_s: 0.1
  # Seconds for which an unseen track keeps its id for the target's return.
  max_gap_s: 2.0
  # Probability below which the label is `unknown`.
  min_label_score: 0.4
