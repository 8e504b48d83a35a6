"""Re-identification risk of a published cascade, measured by attacking it and simulations of it."""

# Command-line help reads these constants, so this module imports nothing.
DEFAULT_TRIALS = 12
DEFAULT_DELAY = 0.5
DEFAULT_MAX_RISK = 0.1
# Onset resolution → its length in seconds.
ONSET_RESOLUTIONS = {"minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
TIME_UNITS = ("seconds", "minutes", "hours", "days")
# An input that changes the share guessed right by more than this is material to the headline.
MATERIAL_DIFFERENCE = 0.05
