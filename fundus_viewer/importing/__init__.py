"""Read images and sheets as clinics have them. Nothing here writes."""
