"""Tables and documents as the bytes of a file or reply."""
