"""What routes share: access, bodies, replies, errors and the OpenAPI document."""
