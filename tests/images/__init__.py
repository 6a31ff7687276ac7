"""Tests of image restoration."""
