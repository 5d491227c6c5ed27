"""From the rows of a table to questions, votes and gold."""
