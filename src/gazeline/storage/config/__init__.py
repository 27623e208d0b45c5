"""What every stage knows of a workspace: the types of its params, its paths and the models."""
