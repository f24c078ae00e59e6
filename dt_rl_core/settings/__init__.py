"""Every setting, and the one way from what users type to a checked `Settings`."""
