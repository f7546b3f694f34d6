"""The room's side of a trial: cameras and recordings, the client library, and the command line."""
