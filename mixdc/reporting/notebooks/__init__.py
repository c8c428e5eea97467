"""Execute notebooks with papermill and export them as self-contained HTML."""
