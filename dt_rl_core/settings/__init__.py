"""Declare every setting, and turn what users type into a validated `Settings`."""
