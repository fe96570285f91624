"""What `limesweep.lime_tabular` needs, since lime takes the model anew with every row."""
