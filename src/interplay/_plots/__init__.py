"""Result data in; figures out."""
