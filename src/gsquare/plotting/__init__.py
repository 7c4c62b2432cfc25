"""Pictures of graphs. It knows only labels and links, and loads matplotlib only to draw."""
