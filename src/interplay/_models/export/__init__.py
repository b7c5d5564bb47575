"""The additive model in forms that a picture, a database or another library can take."""
