"""What methods are built on: bases, threats, the registry, training and victims."""
