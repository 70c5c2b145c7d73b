"""The delta iterators and what they return."""
