"""The limits that the docs state, each tried at its edge and one past it, under a memory cap."""
