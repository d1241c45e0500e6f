"""Trees, from their markup to their sums.

Reading needs no model around the trees: `tags`, `nodes` and `conditions`, `families`, `chains`, `shape`.
Binding joins shapes to the program's columns: `binding` and `leaves` make the arrays of `flat`.
Running them is the work of `forest`, `varying` and `joining`, on `kernels`, `walking`, `parting` and `lanes`.
"""
