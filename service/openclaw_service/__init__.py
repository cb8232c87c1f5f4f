"""The program around the library: channels, model providers, HTTP and the command line."""
