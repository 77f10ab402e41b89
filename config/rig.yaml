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
  # Boxes in which nothing is reported: [[x, y, w, h], ...] in pixels.
  masks: null
  # Horizontal field of view. With it, tracks get azimuth and elevation.
  fov_deg: null
  # [fx, fy, cx, cy] in pixels of the frames as they arrive, in place of fov_deg.
  camera_matrix: null
  # OpenCV's [k1, k2, p1, p2, k3, k4, k5, k6], or the first.
  distortion: null
  # `distortion` is [k1, k2, k3, k4] of the equidistant model.
  fisheye: false
  # [pan right, tilt up, roll clockwise] on the rig. With both lenses, it registers the cameras.
  rotation_deg: null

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
  # Boxes in which nothing is reported: [[x, y, w, h], ...] in pixels.
  masks: null
  # Horizontal field of view. With it, tracks get azimuth and elevation.
  fov_deg: null
  # [fx, fy, cx, cy] in pixels of the frames as they arrive, in place of fov_deg.
  camera_matrix: null
  # OpenCV's [k1, k2, p1, p2, k3, k4, k5, k6], or the first.
  distortion: null
  # `distortion` is [k1, k2, k3, k4] of the equidistant model.
  fisheye: false
  # [pan right, tilt up, roll clockwise] on the rig. With both lenses, it registers the cameras.
  rotation_deg: null

rig:
  # The rig's TF frame. Empty: `rig`, under the nodes' namespace.
  frame: ""
  # Where the rig points, clockwise from true north.
  heading_deg: null
  # How far the rig points above the horizon. With a heading, 0 if unset.
  tilt_deg: null
  # For Open-Meteo.
  latitude_deg: null
  # For Open-Meteo.
  longitude_deg: null
  # Such as Europe/Stockholm. Empty: this computer's.
  timezone: ""
  # When a recording whose times start at 0 began, such as 2026-05-01 21:30.
  start_time: ""

environment:
  # A fixed illuminance, for when nothing measures it.
  illuminance_lux: null
  # A fixed rainfall, for when nothing measures it.
  rain_mm_h: null
  # A fixed visibility, for when nothing measures it.
  visibility_m: null
  # A fixed relative humidity, for when nothing measures it.
  humidity_percent: null
  # A fixed air temperature, for when nothing measures it.
  temperature_c: null
  # CSV file of readings over time.
  log: ""
  # Seconds after which a reading is stale.
  max_age_s: 900
  # Ask Open-Meteo for the weather. This sends it the rig's latitude and longitude.
  open_meteo: false
  # Its forecast endpoint.
  open_meteo_url: "https://api.open-meteo.com/v1/forecast"

registration:
  # Thermal to visible pixels: the 6 or 9 numbers of a matrix, row by row.
  matrix: null
  # Visible width and height, then thermal, that `matrix` is for. Unset: any.
  sizes: null
  # Added to a thermal stamp, gives the visible stamp of the same moment.
  offset_s: 0.0
  # Learn and refine the registration while running.
  learn: true

fusion:
  # Fuse the cameras. Off: each reports its own targets.
  enabled: true
  # A frame uses what the other stages knew this long before it.
  lag_s: 0.03
  # Belief above which a target is present.
  present_belief: 0.85
  # Plausibility below which it is absent. Between, it is looked at again.
  absent_plausibility: 0.35

tracker:
  # Log-odds that a track gathers before it is reported.
  confirm_evidence: 4.0
  # Seconds for which an unseen track is reported where it is predicted.
  coast_s: 0.1
  # Seconds for which an unseen track keeps its id for the target's return.
  max_gap_s: 2.0

classifier:
  # Run CSAFF. Off: the class is the detector's, averaged.
  enabled: true
  # Withhold the tracks that CSAFF takes for clutter.
  reject_clutter: true
  # Probability below which the label is `unknown`.
  min_label_score: 0.55

recorder:
  # Where the recorder writes. Empty: lss_uav/recordings in ROS_HOME.
  folder: ""
  # Above this, its oldest recordings are removed.
  quota_gb: 20
  # Seconds of frames kept from before a drone event.
  before_s: 3
  # Seconds of frames kept from after it.
  after_s: 10
