"""What drives what, where, and with what delay."""
