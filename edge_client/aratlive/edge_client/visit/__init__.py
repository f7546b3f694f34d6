"""A visit as the room holds it: one state machine, journalled to disk and delivered to the server."""
