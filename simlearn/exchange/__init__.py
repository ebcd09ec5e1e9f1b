"""Measures in the forms that myCBR, cbrkit and spreadsheets read."""
