"""What the laboratory has found, as text and as figures. All of it is drawn from the keys of the JSON."""
