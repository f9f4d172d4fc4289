"""The checks, a file for each way in which the method fails. They see only what the run itself has measured."""
