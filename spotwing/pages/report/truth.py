"""What the simulator leaves in a flight's folder: its scores, and the field as it truly was."""

SCORES_NAME = "scores.json"  # as `sim --json` prints them
GROUND_NAME = "ground.jpg"
MISSED_NAME = "missed.png"  # true weeds left dry, on a transparent sheet with the same corners
CORNERS_NAME = "ground.json"  # corners_deg: latitude and longitude, clockwise from the top left
