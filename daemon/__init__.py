"""The process around the engine: command line, settings, loop, Kafka, files, state, metrics."""
