"""Tables, from their cells as they were written to rows of numbers.

files, workbooks, frames    read a Table; `layout` finds its header, `extra_rows` its totals
numbers, dates              read one cell
roles                       choose the label column, and leave out `identifiers`
kinds                       a column is a Number, a Date or a Category
encoder                     fits each column's kind, and applies it to any later table
"""
