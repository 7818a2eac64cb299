"""`-F notify:URL` and `-F exec:COMMAND`: alarms and changes of advice, for a person or a program."""
