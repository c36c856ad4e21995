"""The bundled vision-language-action network."""
