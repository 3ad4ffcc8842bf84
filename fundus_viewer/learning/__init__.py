"""Networks and their training. Only `model`, `nvidia` and `training` can be imported without torch."""
