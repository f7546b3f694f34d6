"""The wire contract, version 1. The other modules here are generated from `assessment.proto`."""
