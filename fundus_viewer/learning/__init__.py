"""Networks and their training. Only `model` and `training` can be imported without torch."""
