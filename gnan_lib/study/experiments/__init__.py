"""Which runs each table and figure needs. Nothing here imports torch or pandas."""
