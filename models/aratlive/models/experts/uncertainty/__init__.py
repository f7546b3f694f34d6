"""Raters, calibration, fusion and conformal sets, for any ordinal scale. NaN always means no opinion."""
