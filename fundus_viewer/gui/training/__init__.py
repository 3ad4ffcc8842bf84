"""The parts of the Train workspace."""
