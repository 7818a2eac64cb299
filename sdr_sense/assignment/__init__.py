"""Sets of compatible frequencies. Nothing here sees a radio: it is told what is on the air."""
