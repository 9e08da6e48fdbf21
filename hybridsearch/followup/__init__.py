"""What is kept beside the ranking: estimates of the sources, the noise, and loud events."""
