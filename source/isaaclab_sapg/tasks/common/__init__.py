"""What all task families share."""
