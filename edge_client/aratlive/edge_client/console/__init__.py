"""The clinician's console: a web page on loopback, which reaches the server only through its public API."""
