"""What differs between CPU and GPU."""
