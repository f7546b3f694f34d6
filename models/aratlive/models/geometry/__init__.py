"""Cameras and triangulation."""
