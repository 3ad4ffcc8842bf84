"""Outline geographic atrophy over an eye's visits and measure its growth."""
