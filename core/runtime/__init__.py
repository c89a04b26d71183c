"""Threads, cancellation and the compiler."""
