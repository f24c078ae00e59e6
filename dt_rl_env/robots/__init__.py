"""Arms and their safety, free of ROS."""
