"""The service: HTTP, storage, jobs and the command line."""
