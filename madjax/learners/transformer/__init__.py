"""The fusion transformer of Shinoda et al. (2024), and the one trainer of all its methods."""
