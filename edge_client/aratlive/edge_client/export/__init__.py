"""Visits as files to take away: CSV, REDCap, FHIR and a printed report."""
