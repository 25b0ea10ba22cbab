"""From the cells of a message to the numbers and terms that learners see."""
