"""Tables: from text, a workbook or a DataFrame to cells, and from cells to column roles."""
