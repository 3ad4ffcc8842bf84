"""What a reader decides: outlines, facts, landmarks, signatures, mappings and disc labels."""
