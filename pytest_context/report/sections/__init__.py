"""Decides what a report says about each subject. `outcomes` puts one test's sections in order."""
