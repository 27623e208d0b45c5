"""The gaze networks, prediction with them in torch, and the files that they are saved in."""
