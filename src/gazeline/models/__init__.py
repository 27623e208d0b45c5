"""HybridGazeNet, its losses, and the folder that a trained one is saved in."""
