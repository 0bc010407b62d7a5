"""Regression diagnostics: outliers, influential rows, label errors, missingness and nonlinearity.

"The GLM" is the plain linear or logistic model that is fitted for these checks. It is never the
delivered model.
"""
