"""Figures and the explorer. plotly and ipywidgets are imported only when one is made."""
