"""One page, live or saved. Python gathers the figures and the words, and the browser draws the charts from JSON.

`recorder` and `past` gather a run and a history into a `period`, the data of the charts. `view` and `tables` put a
status into words. `document` makes the HTML of both, which `report` saves and `dashboard` serves.
"""
