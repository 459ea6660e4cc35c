"""The trainers, and the devices and worker processes that they run on."""
