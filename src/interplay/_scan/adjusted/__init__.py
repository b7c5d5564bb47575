"""Which columns change each other's effect, once all main effects and the other findings are allowed for."""
