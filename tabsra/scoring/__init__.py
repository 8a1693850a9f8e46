"""What a model can do, and how its scores become decisions with reasons."""
