"""BlackJAX."""
