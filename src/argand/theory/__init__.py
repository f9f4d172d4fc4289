"""What can be known without a simulation."""
