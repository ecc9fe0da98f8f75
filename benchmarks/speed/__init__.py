"""Speed against the rivals, side by side in one run."""
