"""Each module here reads one dataset, has its name, and defines `find(folder, request)`."""
