"""What the checks of built-in kinds and of custom schemas share: field paths, and the rules for metadata."""
