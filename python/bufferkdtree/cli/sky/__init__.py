"""Positions on the sky: finding them, and bringing two tables to one frame and epoch."""
