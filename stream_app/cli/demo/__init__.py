"""The real worker on an embedded broker, fed at a steady pace and shown in the terminal."""
