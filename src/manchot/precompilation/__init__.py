"""Compiling in other processes: ahead of time, or beside a service that must not wait."""
