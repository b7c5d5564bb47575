"""Result data in; one offline page out."""
