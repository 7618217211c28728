"""What a trained agent does: scores, films and maps."""
