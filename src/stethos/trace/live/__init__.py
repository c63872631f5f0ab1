"""Live sources: standard input, UDP and serial links, MQTT, ROS 2 and shared memory."""
