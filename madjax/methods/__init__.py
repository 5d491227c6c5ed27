"""What training methods differ in, one axis to a file."""
