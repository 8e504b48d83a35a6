"""Plotly figures. Nothing here needs Streamlit, so notebooks use the same figures."""
