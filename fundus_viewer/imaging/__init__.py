"""Pure image functions: field of view, alignment, illumination."""
