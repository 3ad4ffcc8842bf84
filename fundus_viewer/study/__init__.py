"""What a study holds, and the folder that it is kept in."""
