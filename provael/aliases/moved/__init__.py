"""Parts of the table of moved names."""
