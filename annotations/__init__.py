"""What is labelled and what people said. Nothing here can see a verdict."""
