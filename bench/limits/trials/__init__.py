"""Each trial asks for something of a given size, and checks that it was done in full. Otherwise it raises `Refused`."""
