"""What every package uses. Nothing here knows about cases or measures."""
