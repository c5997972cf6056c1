"""The values that models hand round: arrays, Refs and libraries' handles."""
